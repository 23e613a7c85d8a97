"""The report in a real headless browser."""

import json
import os

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

import dif_anchor as da
from tests.report.pages import many_groups
from tests.run import NO_BROWSER, find_browser, under_ci

pytestmark = pytest.mark.browser

LAPTOP, PHONE = 1280, 360
QUIET = "gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"
HIDDEN = """return [...document.querySelectorAll("p, li, td, svg")]
    .filter(each => !each.checkVisibility() && !each.closest("nav, #chooser")).length"""


@pytest.fixture(scope="module")
def browser():
    if (found := find_browser()) is None:
        (pytest.fail if under_ci() else pytest.skip)(f"Could not run {NO_BROWSER}.")
    options = webdriver.ChromeOptions()
    options.binary_location, driver = found
    for flag in ("--headless", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    for feature in QUIET:
        options.add_argument(f"--disable-{feature}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


def visit(browser, path, width=LAPTOP, *, scripts=True):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "screen"})
    browser.get("about:blank")
    complaints(browser), requests(browser)
    browser.get(path.as_uri())


def complaints(browser):
    return [entry["message"] for entry in browser.get_log("browser")]


def requests(browser):
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return [url for url in urls if not url.startswith("data:")]


def select(browser, selector, value="each.textContent"):
    return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(each => {value})", selector)


def choose(browser, cluster):
    browser.find_element("css selector", f"#chooser button[value='{cluster}']").click()


def test_the_page_asks_for_nothing_and_raises_no_error(browser, full):
    visit(browser, full.path)
    choose(browser, 1)
    assert complaints(browser) == []
    assert requests(browser) == [full.path.as_uri()]


def test_these_checks_notice_a_request_and_an_error(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='absent.png'><script>undefined()</script>")
    visit(browser, tmp_path / "bad.html")
    assert (tmp_path / "absent.png").as_uri() in requests(browser)
    assert any("TypeError" in message for message in complaints(browser))


def test_choosing_a_cluster_highlights_its_items_and_estimate_throughout(browser, full):
    visit(browser, full.path)
    for cluster in (2, 1):
        choose(browser, cluster)
        mean = f"{full.result.estimates['mean_difference'][cluster - 1]:.2f} ["
        assert set(select(browser, ".item.chosen")) == set(full.result.clusters[cluster])
        (row,) = select(browser, "#comparison tr.chosen")
        assert mean in row
        assert mean in browser.find_element("css selector", "#chooser p").text
        assert "rgba(0, 0, 0, 0)" not in select(browser, "tr.chosen", "getComputedStyle(each).backgroundColor")
        marks = select(browser, "svg [data-cluster]", "[each.dataset.cluster, getComputedStyle(each).opacity]")
        assert {int(number) for number, opacity in marks if opacity == "1"} == {cluster}
        assert sum(select(browser, "svg", "each.querySelector('.chosen') !== null")) >= 6
        assert select(browser, "[data-anchor][open]", "+each.dataset.anchor") == [cluster]
        assert select(browser, "[aria-pressed=true]", "+each.value") == [cluster]
    browser.find_element("tag name", "body").send_keys(Keys.ESCAPE)
    assert select(browser, ".chosen, .dimmed, [aria-pressed=true]") == []
    browser.find_element("css selector", "#comparison tr[data-cluster='2'] .badge").click()
    assert select(browser, "[aria-pressed=true]", "+each.value") == [2]


def test_the_page_is_complete_without_scripts_and_in_print(browser, full):
    visit(browser, full.path, scripts=False)
    assert browser.execute_script(HIDDEN) == 0
    assert not browser.find_element("id", "chooser").is_displayed()
    visit(browser, full.path)
    choose(browser, 2)
    folded = browser.execute_script(HIDDEN)
    browser.execute_script(f"addEventListener('beforeprint', () => window.inPrint = (() => {{ {HIDDEN} }})())")
    browser.execute_cdp_cmd("Page.printToPDF", {"pageRanges": "1"})
    assert browser.execute_script("return inPrint") == 0 < folded == browser.execute_script(HIDDEN)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert set(select(browser, "svg .dimmed", "getComputedStyle(each).opacity")) == {"1"}


def test_nothing_scrolls_sideways(browser, full, tmp_path):
    pairs = da.analyze_pairs(da.read_responses(many_groups(3), "group")).report(tmp_path / "pairs.html")
    for path in (full.path, pairs):
        for width in (LAPTOP, PHONE):
            visit(browser, path, width, scripts=False)
            assert select(browser, "html", "each.scrollWidth - each.clientWidth") == [0]
            assert set(select(browser, ".table", "each.scrollWidth - each.clientWidth")) == {0}
    visit(browser, full.path, PHONE)
    choose(browser, 2)
    assert select(browser, "html", "each.scrollWidth - each.clientWidth") == [0]

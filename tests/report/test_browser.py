"""The report in real headless browsers."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.select import Select

import dif_anchor as da
from tests.report.pages import many_groups, over_age
from tests.run import NO_BROWSER, NO_FIREFOX, find_browser, find_firefox, under_ci

pytestmark = pytest.mark.browser

LAPTOP, PHONE = (1366, 650), (360, 640)
QUIET = "gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"
HIDDEN = """return [...document.querySelectorAll("p, li, td, figure")]
    .filter(each => !each.checkVisibility() && !each.closest("nav, #chooser")).length"""


@pytest.fixture(scope="module")
def chromium():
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


@pytest.fixture(scope="module")
def firefox():
    options, driver = webdriver.FirefoxOptions(), shutil.which("geckodriver")
    if not (driver and find_firefox()):
        (pytest.fail if under_ci() else pytest.skip)(f"Could not run {NO_FIREFOX}.")
    options.binary_location = find_firefox()
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as running:
        yield running


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    running = request.getfixturevalue(request.param)
    running.set_window_size(1500, 900)
    return running


@pytest.fixture(scope="module")
def pages(full, tmp_path_factory):
    folder, groups = tmp_path_factory.mktemp("pages"), da.read_responses(many_groups(12, 8), "group")
    ages = da.read_responses(over_age(), covariate="age")
    results = {
        "link": full.result.link(),
        "review": da.review(full.responses),
        "groups": da.link(groups, model="2pl", trait="normal"),
        "covariate": da.link(ages),
        "pairs": da.analyze_pairs(da.read_responses(many_groups(3), "group")),
    }
    paths = {name: result.report(folder / f"{name}.html") for name, result in results.items()}
    return paths | {"analysis": full.path, "linked groups": results["groups"]}


def visit(browser, path, screen=LAPTOP):
    """In a frame of that size, since no window can be made as narrow as a phone."""
    holder = path.with_name("frame.html")
    holder.write_text(f"<iframe src='{path.name}' width={screen[0]} height={screen[1]} frameborder=0></iframe>")
    browser.get(holder.as_uri())
    browser.switch_to.frame(0)


def visit_alone(chromium, path, *, scripts=True):
    chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    chromium.get("about:blank")
    complaints(chromium), requests(chromium)
    chromium.get(path.as_uri())
    chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def complaints(browser):
    return [entry["message"] for entry in browser.get_log("browser")]


def requests(browser):
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return [url for url in urls if not url.startswith("data:")]


def select(browser, selector, value="each.textContent"):
    return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(each => {value})", selector)


def boxes(browser, selector):
    return select(browser, selector, "each.getBoundingClientRect().toJSON()")


def choose(browser, value, menu="cluster"):
    Select(browser.find_element("name", menu)).select_by_value(str(value))


def press(browser, key):
    webdriver.ActionChains(browser).send_keys(key).perform()


def settle(browser):
    browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")


def test_the_page_asks_for_nothing_and_raises_no_error(chromium, full):
    visit_alone(chromium, full.path)
    choose(chromium, 1)
    assert complaints(chromium) == []
    assert requests(chromium) == [full.path.as_uri()]


def test_these_checks_notice_a_request_and_an_error(chromium, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='absent.png'><script>undefined()</script>")
    visit_alone(chromium, tmp_path / "bad.html")
    assert (tmp_path / "absent.png").as_uri() in requests(chromium)
    assert any("TypeError" in message for message in complaints(chromium))


def test_the_page_is_complete_without_scripts(chromium, full):
    visit_alone(chromium, full.path, scripts=False)
    assert chromium.execute_script(HIDDEN) == 0
    assert not chromium.find_element("id", "chooser").is_displayed()


@pytest.mark.parametrize("name", ["analysis", "link", "review", "groups", "covariate"])
def test_the_answer_and_its_one_figure_fit_the_first_screen_of_a_laptop(browser, pages, name):
    visit(browser, pages[name])
    answer, figure = boxes(browser, "header .answer, header figure")
    assert max(answer["bottom"], figure["bottom"]) <= LAPTOP[1]
    assert "[" in select(browser, ".estimate")[0]


def test_choosing_a_cluster_reaches_its_items_its_estimate_and_the_curves(browser, full):
    visit(browser, full.path)
    for cluster in (2, 1):
        choose(browser, cluster)
        mean = full.result.estimates["mean_difference"][cluster - 1]
        assert set(select(browser, ".item.chosen")) == set(full.result.clusters[cluster])
        assert set(select(browser, ".plot.chosen p")) == set(full.result.clusters[cluster])
        row, strip = select(browser, "#comparison .strip.chosen, #comparison tr.chosen")
        assert all(f"{mean:.2f} [" in text for text in (row, strip, *select(browser, "#chooser p")))
        assert "rgba(0, 0, 0, 0)" not in select(browser, "tr.chosen", "getComputedStyle(each).backgroundColor")
        assert cluster in select(browser, "details[open]", "+each.dataset.cluster")
        assert select(browser, "[data-anchor-name]") == [f"Anchor: cluster {cluster}."] * 2
        # The focal group's own mean, in the middle of its line, stands at the difference on an axis of -3.4 to 3.4.
        frame, focal, _ = boxes(browser, "#curves .single svg, #curves .single path")
        middle = focal["left"] + focal["width"] / 2
        assert 6.8 * (middle - frame["left"]) / frame["width"] - 3.4 == pytest.approx(mean, abs=0.03)
    browser.find_element("css selector", "#comparison tr[data-cluster='2'] .badge").click()
    assert select(browser, "select", "each.value") == ["2"]


def test_escape_clears_the_choice_and_leaves_the_readers_folds_alone(browser, full):
    visit(browser, full.path)
    for fold in ("#data-and-notes details", "details[data-cluster='1']"):
        browser.execute_script("document.querySelector(arguments[0]).click()", f"{fold} summary")
    own = select(browser, "details", "each.open")
    choose(browser, 2)
    assert select(browser, "details", "each.open") != own
    browser.find_element("css selector", "h1").click()
    press(browser, Keys.ESCAPE)
    assert select(browser, ".chosen, .dimmed") == []
    assert select(browser, "details", "each.open") == own


def test_choosing_a_group_shows_its_standing_range_and_deviant_items_everywhere(browser, pages):
    linked = pages["linked groups"]
    visit(browser, pages["groups"])
    choose(browser, 1 + linked.groups.index("G05"), "group")
    standing = linked.standings.query("group == 'G05'").iloc[0]
    apart = linked.cells.query("group == 'G05' and set > 1")["item"]
    (line,) = select(browser, "#chooser p")
    assert f"rank {standing['rank']} of 12 (95% interval {standing.rank_lower} to {standing.rank_upper})" in line
    assert f"{standing['mean']:z.2f} [{standing.mean_lower:z.2f}, {standing.mean_upper:z.2f}]" in line
    assert [item for item in linked.cells["item"].unique() if item in line] == list(apart)
    assert all(select(browser, "figure", "each.querySelector('.chosen') !== null"))
    assert all(text.startswith("G05") for text in select(browser, "tr.chosen, .strip.chosen"))
    assert len(select(browser, "#estimates tr.chosen")) == 1


def test_on_a_phone_the_bar_covers_no_heading_and_keeps_its_button(browser, full):
    visit(browser, full.path, PHONE)
    choose(browser, 2)
    settle(browser)
    browser.execute_script("document.querySelector('[href=\"#comparison\"]').click()")
    bar, button, heading = boxes(browser, "#chooser, #chooser button, #comparison h2")
    assert bar["top"] == 0 < bar["bottom"] <= heading["top"] < PHONE[1] / 2
    assert button["right"] <= PHONE[0]
    assert button["bottom"] <= bar["bottom"]


def test_tab_within_the_bar_does_not_move_the_page(browser, full):
    visit(browser, full.path)
    browser.find_element("css selector", "h1").click()
    browser.execute_script("scrollTo(0, 2000); document.querySelector('select').focus()")
    press(browser, Keys.TAB)
    settle(browser)
    assert browser.execute_script("return [document.activeElement.textContent, scrollY]") == ["Clear", 2000]


@pytest.mark.parametrize("name", ["analysis", "link", "review", "groups", "covariate", "pairs"])
def test_on_a_phone_nothing_scrolls_sideways_and_figures_can_be_read(browser, pages, name):
    visit(browser, pages[name], PHONE)
    select(browser, "details", "each.open = true")
    assert set(select(browser, "html, .table", "each.scrollWidth - each.clientWidth")) == {0}
    size = "parseFloat(getComputedStyle(each).fontSize) * (each.ownerSVGElement?.getScreenCTM().a ?? 1)"
    assert min(select(browser, "figure :is(text, span, p, th)", size)) >= 9.5


def test_printing_opens_every_fold_and_then_closes_it_again(browser, full):
    browser.get(full.path.as_uri())
    folded = browser.execute_script(HIDDEN)
    count = f"document.body.dataset.hidden = (() => {{ {HIDDEN} }})()"
    browser.execute_script(f"addEventListener('beforeprint', () => {count})")
    first_page = PrintOptions()
    first_page.page_ranges = ["1"]
    browser.print_page(first_page)
    assert select(browser, "body", "+each.dataset.hidden") == [0]
    assert 0 < folded == browser.execute_script(HIDDEN)


def test_in_print_no_short_table_splits(browser, full, tmp_path):
    """A script cannot see printed pages, so the style for print is set in columns, which break by the same rules."""
    page = full.path.read_text(encoding="utf-8").replace("@media screen", "@media speech")
    printed = tmp_path / "printed.html"
    printed.write_text(page.replace("@media print", "@media all"), encoding="utf-8")
    visit(browser, printed)
    select(browser, "details", "each.open = true")
    for height in (700, 800, 900):
        select(browser, "body", f"each.style.cssText = 'columns: 700px; width: 700px; height: {height}px'")
        assert max(select(browser, "section", "each.getClientRects().length")) > 1
        columns = "new Set([...each.rows].map(row => Math.round(row.getBoundingClientRect().left))).size"
        assert set(select(browser, ".short table", columns)) == {1}

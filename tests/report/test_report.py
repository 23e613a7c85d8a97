import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.analyses.link.result import Linking
from dif_anchor.backend import Capabilities
from dif_anchor.method.record import Anchor, ModelCheck
from dif_anchor.presentation.document import Grid, Heading
from dif_anchor.report import extras
from dif_anchor.report.analysis_methods import methods_paragraphs
from dif_anchor.report.analysis_page import analysis_opening, analysis_page
from dif_anchor.report.extras import Extras
from dif_anchor.report.opening import link_opening
from dif_anchor.report.works import cited_in
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.drawing import answer_in_groups, random_items
from dif_anchor.simulation.forms import Forms
from tests.cross_backend.cases import case_file
from tests.report.pages import ODD_NAMES, Page, many_groups, over_age
from tests.support import Meddling

THRESHOLDS = {"slope_threshold": 1, "intercept_threshold": 1}


def squeezed(text):
    return "".join(text.split())


def test_the_page_says_all_that_the_terminal_says(full):
    page = squeezed(Page(full.path).text)
    blocks = full.result.summary().blocks
    for block in blocks[blocks.index(Heading("Is there differential item functioning (DIF)?")) :]:
        if isinstance(block, Grid):
            for row in block.rows:
                assert squeezed("".join(row)).removeprefix("cluster") in page
        elif isinstance(block, str):
            assert squeezed(block) in page


def test_the_page_holds_every_part_of_a_finished_report(full):
    page, result = Page(full.path), full.result
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert " ".join(sections) == (
        "estimates dif clusters comparison item-effects curves sensitivity other-methods model-fit data-and-notes "
        "methods"
    )
    assert page.count("figure") == 11
    assert "Not in this report" not in page.text
    assert result.provenance.data_sha256 in page.text
    assert "Bootstrap seed 77" in page.text
    for row in result.parameters.query("fit == 'configural'").itertuples():
        assert f"{row.item} {row.group} {row.slope:.2f} ({row.slope_se:.2f}) {row.intercept:z.2f} (" in page.text
    for item, rows in result.audit.groupby("item"):
        cells = " ".join(f"{row.mean_score:.2f} ({row.n_answered:,})" for row in rows.itertuples())
        assert f"{item} 0, 1 {cells}" in page.text
    for anchored in full.further["anchored"]:
        for row in anchored.item_dif.itertuples():
            assert f"{row.logit_dif:z.2f} ({row.logit_dif_se:.2f})" in page.text


def test_names_stay_text_and_nothing_points_outside(full):
    page = Page(full.path)
    assert all(name in page.text for name in ODD_NAMES)
    assert (page.count("script"), page.count("b")) == (1, 0)
    links = [value for _, own in page.tags for name, value in own.items() if name.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)
    ids = [own["id"] for _, own in page.tags if "id" in own]
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links if link.startswith("#")} <= set(ids)


def test_a_loaded_result_gives_the_same_page_and_says_what_it_lacks(result, tmp_path):
    result.save(tmp_path / "saved.json")
    first, second = result.report(tmp_path / "1.html"), da.load(tmp_path / "saved.json").report(tmp_path / "2.html")
    assert first.read_bytes() == second.read_bytes()
    assert "The bootstrap needs the responses" in Page(first).text
    assert "bootstrap resamples" not in Page(first).text


@pytest.mark.parametrize(
    ("design", "finding", "verdict", "with_sets"),
    [
        (
            Design(set_sizes=(12, 4, 4, 4), means=(0, -0.5), persons=(5000, 5000)),
            "is lower than",
            "There is diff",
            True,
        ),
        (Design(a=0, b=0, means=(0, 0.5)), "is higher than", "No differential", False),
        (Design(a=0, b=0, means=(0, 0)), "does not clearly differ from", "No differential", False),
    ],
)
def test_the_first_screen_follows_the_truth_and_agrees_with_link(design, finding, verdict, with_sets):
    result = da.analyze(generate(design).responses)
    first, row = analysis_opening(result.record), result.link().estimates.iloc[0]
    assert first.finding == f"The mean of B {finding} that of A"
    ends = f"[{row.mean_difference_lower:z.2f}, {row.mean_difference_upper:z.2f}]"
    assert first.estimate == first.figure.strips[0].text == f"{row.mean_difference:z.2f} {ends}"
    assert first.grounds[0].entries["Is there DIF?"].startswith(verdict)
    assert (len(first.figure.strips) > 2) == with_sets
    (comparison,) = (each for each in analysis_page(result.record, Extras(), ()).sections if each.label == "Comparison")
    assert ("may be chance" in str(comparison.parts[0])) != with_sets


def methods_of(result, extras=None):
    return " ".join(sentence for each in methods_paragraphs(result.record, extras or Extras()) for sentence in each)


@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        ({"slope_threshold": 0.25}, ["Birnbaum", "exceeded 0.25", "exceeded 0.4", "likelihood-ratio"], ["Rasch"]),
        ({"model": "rasch", "n_intercept_clusters": 2}, ["Rasch, 1960", "2 clusters"], ["slopes", "exceeded"]),
        ({"significance": 0.01, "intercept_rule": "difficulty"}, ["0.01 level", "no tied item"], ["exceeded"]),
        ({"tied_items": ["item02"]}, ["item02"], ["extension of that"]),
    ],
)
def test_methods_and_references_match_the_settings(responses, settings, present, absent):
    text = methods_of(da.analyze(responses, **settings))
    assert [words for words in present + absent if words in text] == present
    years = set(re.findall(r"(\w+)(?: & \w+| et al\.)?, (\d{4})", text))
    assert {re.match(r"(\w+).*?\((\d{4})\)", work).groups() for work in cited_in(text)} == years


def test_results_from_other_data_or_settings_are_refused(full, responses, tmp_path):
    cases = [
        ({"sweep": da.sweep(responses, [0.2], [0.4])}, "other data"),
        ({"anchored": [full.further["anchored"][0], da.fit_anchored(responses, "item01")]}, "other data"),
        ({"responses": responses}, "other data"),
        ({"diagnosis": da.diagnose(full.responses, model="rasch")}, "another model"),
        ({"rivals": da.compare_anchors(full.responses, methods="gini", slope_threshold=1)}, "other cluster settings"),
        ({"bootstrap": full.result}, "takes the result of bootstrap"),
        ({"bootstrapp": full.further["bootstrap"]}, "Did you mean 'bootstrap'"),
    ]
    for further, message in cases:
        with pytest.raises(da.DifAnchorError, match=message):
            full.result.report(tmp_path / "report.html", **further)
    assert not list(tmp_path.iterdir())


def test_a_report_never_replaces_the_responses(csv_file, tmp_path):
    responses = da.read_responses(csv_file, "group")
    da.analyze(responses).save(tmp_path / "saved.json")
    for result, further in ((da.analyze(responses), {}), (da.load(tmp_path / "saved.json"), {"responses": responses})):
        with pytest.raises(da.DifAnchorError, match="holds the responses"):
            result.report(csv_file, **further)


def test_which_sections_a_report_gets_follows_a_plain_rule(responses):
    record = da.analyze(responses, slope_threshold=0.25, intercept_rule="difficulty").record
    assert set(extras.complete(record, responses, {})["absent"]) == {"bootstrap"}
    found = extras.complete(record, responses, {"sweep": True, "bootstrap": True}, resampling={"n_resamples": 2})
    assert found["sweep"][0.25, 0.4].settings == found["bootstrap"].result.settings == record.settings
    slow = extras.complete(record, responses, {}, backend=Meddling(capabilities=Capabilities(slow=True)))
    assert set(slow["absent"]) == {"anchored", "sweep", "bootstrap", "rivals"}
    assert len(slow["anchored"]) == 1
    assert "--with rivals" in slow["absent"]["rivals"]


def test_under_replicates_the_sweep_and_the_rivals_wait_to_be_asked_for():
    frame = generate(Design(persons=(300, 300), set_sizes=(2, 2, 2, 2)), seed=1).frame()
    design = frame.assign(w=1.0, zone=np.arange(600) % 20, half=np.arange(600) // 20 % 2)
    responses = da.read_responses(design, "group", weights="w", jackknife=("zone", "half"))
    absent = extras.complete(da.analyze(responses).record, responses, {})["absent"]
    assert set(absent) == {"sweep", "bootstrap", "rivals"}
    assert "every replicate weight" in absent["sweep"]


def test_many_groups_and_a_covariate(tmp_path):
    groups = da.read_responses(many_groups(6), "group")
    ages = da.read_responses(over_age(800), covariate="age", origin=50, step=20)
    for responses, words in ((groups, "6 groups compared"), (ages, "The trait over age under each cluster")):
        result = da.analyze(responses, **THRESHOLDS)
        further = extras.complete(result.record, responses, {"sweep": False}, resampling={"n_resamples": 2})
        text = Page(result.report(tmp_path / "report.html", **further)).text
        assert words in text
        assert ("do not cover this design" if responses.covariate else "by default only for two groups") in text
        assert "own extension" in text
        for row in result.estimates.itertuples():
            assert squeezed(f"{row.mean_difference:z.2f} [{row.mean_difference_lower:z.2f},") in squeezed(text)
        assert not re.search(r"\bnan\b|<NA>", text)


def test_a_very_long_test_gets_a_sweep_and_the_rivals_only_on_request(result, responses, monkeypatch):
    monkeypatch.setattr(extras, "_MOST_BOUNDARIES", len(responses.owners) - 1)
    found = extras.complete(result.record, responses, {"anchored": False, "diagnosis": False, "rivals": True})
    assert set(found) == {"rivals", "absent"}
    assert "the test is very long. Ask for it with --with sweep" in found["absent"]["sweep"]


def test_failed_fits_and_no_clusters_still_make_a_page(result, tmp_path):
    record = result.record
    failed = replace(record, anchors=tuple(replace(anchor, estimates=None) for anchor in record.anchors))
    assert "fit failed" in Page(da.Result(failed).report(tmp_path / "report.html")).text
    page = analysis_page(replace(record, steps=(), anchors=()), Extras(), ())
    assert "Candidate anchors" not in str(page.sections[-1].parts)
    assert not page.choices.clusters


@pytest.mark.r
def test_the_report_for_fims_is_small(tmp_path):
    responses = da.read_responses(case_file("fims", tmp_path), "group")
    resampled = da.bootstrap(responses, 20, progress=False)
    path = da.analyze(responses).report(tmp_path / "fims.html", responses=responses, bootstrap=resampled)
    assert "Not in this report" not in Page(path).text
    assert path.stat().st_size < 2_000_000


def test_a_noise_check_that_no_count_could_exceed_is_no_evidence_against_dif(responses):
    result = da.analyze(responses, slope_threshold=0, intercept_threshold=0)
    text = " ".join(result.summary().split())
    assert "says nothing about DIF either way" in text
    assert "no evidence of DIF" not in text


def test_reports_made_in_threads_equal_serial_ones_and_leave_the_settings_alone(responses, tmp_path):
    rivals = da.compare_anchors(responses, methods="gini")
    settings, serial = dict(matplotlib.rcParams.copy()), rivals.report(tmp_path / "serial.html").read_text()
    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(rivals.report, [tmp_path / f"{number}.html" for number in range(3)]))
    assert {path.read_text() for path in paths} == {serial}
    assert dict(matplotlib.rcParams.copy()) == settings


@pytest.mark.parametrize("kind", ["sweep", "bootstrap", "diagnosis", "rivals"])
def test_a_result_without_a_page_of_its_own_reports_its_summary_and_figures(full, tmp_path, kind):
    result = full.further[kind]
    path = result.report(tmp_path / "report.html")
    page = squeezed(Page(path).text)
    assert all(squeezed(block) in page for block in result.summary().blocks if isinstance(block, str))
    assert path.read_text().count("<figure>") == len(result._figures())


def test_the_methods_name_no_method_without_an_answer_and_no_step_that_never_ran(responses):
    result = da.analyze(responses, slope_threshold=0)
    rivalry = da.compare_anchors(responses, methods=["gini", "all_other"], slope_threshold=0).record
    gini, other = sorted(rivalry.rivals, key=lambda rival: rival.method, reverse=True)
    rivalry = replace(rivalry, rivals=(gini, replace(other, anchor=Anchor((), None))))
    text = methods_of(result, Extras(rivals=rivalry))
    assert [words for words in ("Gini", "all other items", "then split") if words in text] == ["Gini"]
    assert "then split" in methods_of(da.analyze(responses))


def test_the_methods_name_excluded_items_weights_corrections_and_distributions(frame):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    responses = da.read_responses(
        frame.assign(item01=np.where(frame["group"] == "A", 1, frame["item01"]), w=weights), "group", weights="w"
    )
    result = da.analyze(responses)
    anchored = da.fit_anchored(responses, result.clusters[1])
    text = methods_of(result, extras.extras_of(result.record, {"anchored": anchored}))
    for words in ("excluded item01", "was weighted", "Rao & Scott, 1984", "the F distribution", "Holm, 1979"):
        assert words in text
    assert "chi-square" not in text


def test_link_analyze_and_review_open_alike_and_speak_of_a_questionnaire_in_plain_words(tmp_path):
    rng = np.random.default_rng(2)
    items = random_items(rng, [4] * 8)
    shifted = [item.with_dif(1.0 * (at < 2), 0) for at, item in enumerate(items)]
    answers = answer_in_groups(rng, {0: (items, rng.normal(size=900)), 1: (shifted, rng.normal(size=900))})
    responses = da.read_responses(answers.rename(columns={"group": "gender"}), "gender")
    for call in (da.link, da.analyze, da.review):
        result = call(responses, model="grm")
        result.save(tmp_path / "saved.json")
        further = {"responses": responses} if call is da.analyze else {}
        text = Page(da.load(tmp_path / "saved.json").report(tmp_path / "report.html", **further)).text
        assert "Group 1 compared with group 0, by gender" in text
        assert "with its 95% interval" in text.partition("Figure 1")[0]
        assert "Assumes" in text.partition("Figure 1")[0]
        body = text.partition("References")[0]
        assert re.findall(r"(?i)\b(?:harder|easier|able|ability|difficult\w*|[a-z]+_[a-z]+|nan)\b", body) == []


def test_a_failed_check_takes_the_place_of_the_answer(responses, tmp_path):
    record = replace(da.link(responses).record, checks=[ModelCheck("guessing", failed=True)])
    first, _, rest = Page(Linking(record).report(tmp_path / "report.html")).text.partition("What is the estimate")
    assert "--model 3pl" in first
    assert not re.search(r"\d\.\d\d \[", first)
    assert "do not rely on these numbers" in rest


def test_a_chain_a_bank_and_a_table_open_with_the_number_of_their_tables(responses, tmp_path):
    table = da.analyze(responses).parameters.query("fit == 'configural'")
    table = table[["group", "item", "slope", "intercept", "slope_se", "intercept_se"]]
    rng = np.random.default_rng(3)
    for linked in (
        da.link(da.read_responses(Forms(3, 6, 500).draw(rng), "form")),
        da.link(da.read_parameters(table)),
        da.link(responses, bank=table.query("group == 'A'").drop(columns="group")),
    ):
        text = Page(linked.report(tmp_path / "report.html")).text
        first = link_opening(linked.record)
        rows = linked.estimates.query("assumption == 'largest_set'").itertuples()
        assert first.estimate.partition(" ")[0] in [f"{row.mean_difference:z.2f}" for row in rows]
        assert first.finding in text
        assert not re.search(r"\bnan\b", text)

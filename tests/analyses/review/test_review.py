import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

import dif_anchor as da
from dif_anchor.analyses.review import reviewing
from dif_anchor.cli import main
from dif_anchor.simulation.drawing import (
    TrueContinuousItem,
    TrueItem,
    TruePartialCreditItem,
    answer_in_groups,
    in_booklets,
    random_items,
)
from tests.analyses.anchored.cases import MODELS, draw_frame, read

PLAIN = {"model": "2pl", "trait": "normal"}


def study(changes, sizes=(2,) * 12, kind=TrueItem, persons=2500, seed=1, **shared):
    """`changes` gives each focal group its DIF, as item number to (shift, log slope)."""
    rng = np.random.default_rng(seed)
    items = random_items(rng, sizes, kind, **shared)
    groups = {"A": (items, rng.normal(size=persons))}
    for label, own in changes.items():
        changed = [item.with_dif(*own.get(number, ())) for number, item in enumerate(items, 1)]
        groups[label] = changed, rng.normal(0.4, 1.1, persons)
    return answer_in_groups(rng, groups)


def flagged(result):
    return list(result.items.query("flagged")[["item", "group"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def frame():
    return study({"B": {1: (0.8,), 2: (-1.3,), 3: (0, -1.1)}})


@pytest.fixture(scope="module")
def result(frame):
    return da.review(read(frame, domains={"q01": "algebra", "q02": "geometry"}), **PLAIN)


def test_the_changed_items_are_flagged_the_worst_first(frame, result):
    items = result.items
    assert list(items["flagged"]) == [True] * 3 + [False] * 9
    assert items["item"][0] == "q02"
    rows = items.set_index("item")
    assert list(rows.loc["q02", ["grade", "kind", "favours", "domain", "ets_class"]]) == [
        *("large", "difficulty", "B", "geometry", "C")
    ]
    assert list(rows.loc["q01", ["grade", "favours"]]) == ["moderate", "A"]
    assert (rows.loc["q03", "kind"], set(items["grade"][3:])) == ("shape", {"negligible"})
    for item, truth in {"q01": 0.8, "q02": -1.3}.items():
        assert rows.loc[item, "logit_dif_lower"] < truth < rows.loc[item, "logit_dif_upper"]
        assert np.sign(rows.loc[item, "mh_delta"]) == np.sign(rows.loc[item, "signed_effect"]) == -np.sign(truth)
    assert rows.loc["q03", "slope_dif"] == pytest.approx(-1.1, abs=0.25)
    assert items["chance_outside"][:3].min() > 0.95 > 0.5 > items["chance_outside"][3:].max()
    percent = 100 * frame.groupby("group")["q01"].mean()
    assert list(rows.loc["q01", ["percent_reference", "percent_focal"]]) == pytest.approx(list(percent))
    assert "3 of 12 items are flagged" in result.summary()


def test_dif_that_is_only_clear_or_only_large_is_not_flagged():
    clear = da.review(read(study({"B": {1: (0.25,)}}, persons=20_000)), **PLAIN).items.iloc[0]
    assert (clear["item"], clear["flagged"], clear["grade"]) == ("q01", False, "negligible")
    assert clear["p_adjusted"] < 0.001
    small = da.review(read(study({"B": {}}, persons=80)), **PLAIN)
    assert small.items["logit_dif"].abs().max() > 0.6
    assert set(small.items["grade"]) == {"negligible"}
    assert "cannot rule out a shift of 0.6 logits" in " ".join(small.summary().split())


def test_fit_anchored_grades_only_significant_dif():
    table = da.fit_anchored(read(study({"B": {}}, persons=80)), "q01").item_dif
    assert table["logit_dif"].abs().max() > 0.6
    assert set(table["grade"]) == {"negligible"}


@pytest.mark.parametrize("model", MODELS)
def test_each_item_is_close_to_the_exact_fit_under_the_anchor_without_it(model):
    responses, anchor = read(draw_frame(model, persons=(3000, 3000))), ["q1", "q2", "q3", "q4", "q5"]
    rows = da.review(responses, anchor, model=model, trait="normal").items.set_index("item")
    for item in ("q1", "q3", "q6", "q7"):
        exact = da.fit_anchored(responses, [own for own in anchor if own != item], model=model).item_dif
        exact = exact.set_index("item").loc[item]
        effects = ["signed_effect", "unsigned_effect"]
        assert list(rows.loc[item, effects]) == pytest.approx(list(exact[effects]), abs=0.005)
        # With unit slopes the shift is the same at every trait, so the two tables mean the same by it.
        size = "logit_dif" if model in ("rasch", "pcm") else "slope_dif"
        # The exact fit also learns from the distances between the anchor's categories.
        assert rows.loc[item, size] == pytest.approx(exact[size], abs=exact[f"{size}_se"] / 4)
        assert rows.loc[item, f"{size}_se"] == pytest.approx(exact[f"{size}_se"], rel=0.1)


def test_shifts_are_unbiased_and_their_errors_honest():
    distances = []
    for seed in range(40):
        responses = read(study({"B": {1: (0.6,), 2: (0.6,)}}, (2,) * 8, persons=500, seed=seed))
        rows = da.review(responses, "q03-q08", **PLAIN).items.sort_values("item")
        distances.append((rows["logit_dif"] - 0.6 * (np.arange(8) < 2)) / rows["logit_dif_se"])
    assert (np.mean(distances), np.std(distances)) == pytest.approx((0, 1), abs=0.1)


def test_swapping_the_groups_or_the_columns_changes_only_signs(frame, result):
    swapped = da.review(read(frame.iloc[:, ::-1], groups=["B", "A"]), **PLAIN).items.set_index("item")
    rows = result.items.set_index("item")
    # Leaving an item out keeps the whole anchor's weights, which is symmetric only to first order.
    for column, tolerance in {"logit_dif": 0.005, "slope_dif": 0.005, "mh_delta": 1e-9}.items():
        assert list(swapped.loc[rows.index, column]) == pytest.approx(list(-rows[column]), abs=tolerance)
    assert list(swapped.loc[rows.index, "flagged"]) == list(rows["flagged"])


def test_many_groups_with_booklets_ordered_items_and_an_item_that_one_never_saw():
    frame = study({"B": {1: (1,)}, "C": {14: (-1,)}, "D": {}}, (2,) * 10 + (3,) * 4, TruePartialCreditItem, 4000)
    frame.iloc[:, :14] = in_booklets(frame.iloc[:, :14].to_numpy())
    frame.loc[frame["group"] == "D", "q05"] = np.nan
    result = da.review(read(frame), trait="normal")
    assert (result.model, len(result.items)) == ("gpcm", 3 * 14 - 1)
    assert sorted(flagged(result)) == [("q01", "B"), ("q14", "C")]
    assert list(result.items["mh_delta"].isna()) == list(result.items["item"] > "q10")
    assert "in 2 of 41 comparisons" in " ".join(result.summary().split())


def test_an_ordered_item_whose_categories_move_apart_is_flagged_for_its_shape():
    rng = np.random.default_rng(1)
    items = random_items(rng, [3] * 6)
    spread = TrueItem(items[0].slope, items[0].intercepts + np.array([-0.7, 0.7]))
    groups = {"A": (items, rng.normal(size=1500)), "B": ([spread, *items[1:]], rng.normal(size=1500))}
    worst = da.review(read(answer_in_groups(rng, groups)), trait="normal").items.iloc[0]
    assert list(worst[["item", "kind", "favours"]]) == ["q01", "shape", "neither"]
    assert worst["shape_dif"] == pytest.approx(0.7, abs=0.12)


@pytest.mark.parametrize(
    ("drawn", "reading", "options"),
    [
        ({"guessing": 0.2}, {}, {"model": "3pl", "trait": "normal"}),
        ({"kind": TrueContinuousItem}, {"continuous": True}, {"model": "linear"}),
        ({"sizes": (3,) * 8}, {}, {"model": "grm", "trait": "flexible"}),
    ],
)
def test_other_item_models_and_traits(drawn, reading, options):
    result = da.review(read(study({"B": {2: (1.2,)}}, **drawn), **reading), **options)
    assert flagged(result) == [("q02", "B")]
    assert result.items["favours"][0] == "A"
    curves = result.plot().axes[0].lines
    for curve, seen in (curves[:2], curves[2:]):
        assert seen.get_ydata() == pytest.approx(np.interp(seen.get_xdata(), *curve.get_data()), abs=0.13)


def test_persons_who_count_thrice_add_no_certainty_in_their_own_units(frame):
    few = frame[::4].rename_axis("person").reset_index()
    once = da.review(read(few), "q04-q12", **PLAIN).items.set_index("item").sort_index()
    thrice = da.review(read(pd.concat([few] * 3), unit="person"), "q04-q12", **PLAIN).items.set_index("item")
    for column, tolerance in {"logit_dif_se": 0.06, "mh_delta_se": 0.06, "mh_delta": 1e-9}.items():
        assert list(thrice.sort_index()[column]) == pytest.approx(list(once[column]), rel=tolerance)


def test_replicate_weights_give_the_errors_of_their_zones(frame):
    rng = np.random.default_rng(0)
    frame = frame.assign(zone=frame.index % 30, half=frame.index // 30 % 2, w=rng.uniform(1, 3, len(frame)))
    frame["zone"] += 30 * (frame["group"] == "B")
    designs = {"jackknife": ("zone", "half")}, {"strata": "zone", "unit": ["zone", "half"]}
    first, second = (da.review(read(frame, weights="w", **own), "q04-q12", **PLAIN).items for own in designs)
    for column in ("logit_dif_se", "mh_delta_se"):
        assert list(first[column]) == pytest.approx(list(second[column]), rel=0.03)


def test_a_shifted_minority_that_passes_for_scatter_leaves_the_anchor(monkeypatch):
    def one_set(configural, group, items, seed):
        return items >= 0, np.zeros(len(items)), False

    monkeypatch.setattr(reviewing, "_largest_set", one_set)
    rows = da.review(read(study({"B": dict.fromkeys(range(1, 5), (0.65,))})), **PLAIN).items.sort_values("item")
    assert list(rows["flagged"]) == list(~rows["in_anchor"]) == [True] * 4 + [False] * 8


def test_a_rival_of_the_largest_set_is_noted(result):
    halves = da.review(read(study({"B": dict.fromkeys(range(1, 7), (1,))})), **PLAIN)
    assert "weak_anchor" in [note.code for note in halves.notes]
    assert "weak_anchor" not in [note.code for note in result.notes]


def test_a_single_anchor_item_is_not_judged_against_itself(frame):
    result = da.review(read(frame), "q12", **PLAIN)
    last = result.items.iloc[-1]
    assert (last["item"], last["grade"], last["flagged"], pd.isna(last["favours"])) == ("q12", "untested", False, True)
    assert "q12 cannot be judged" in " ".join(result.notes)


def test_a_group_that_shares_nothing_with_the_reference_is_named():
    frame = study({"B": {}, "C": {}}, persons=600)
    frame.loc[frame["group"] == "A", "q07":"q12"] = frame.loc[frame["group"] == "C", "q01":"q06"] = np.nan
    result = da.review(read(frame), **PLAIN)
    assert set(result.items["group"]) == {"B"}
    assert "C was not reviewed against A" in " ".join(result.notes)


def test_a_covariate_of_two_values_gives_the_groups_review(frame):
    two = frame.assign(x=(frame["group"] != frame["group"].min()).astype(int))
    along = da.review(da.read_responses(two, items="q*", covariate="x", origin=0, step=1), **PLAIN)
    ours, expected = (own.items.set_index("item").sort_index() for own in (along, da.review(read(frame), **PLAIN)))
    assert ours["flagged"].any()
    assert list(ours["flagged"]) == list(expected["flagged"])
    for column in ("logit_dif", "logit_dif_se", "signed_effect"):
        assert list(ours[column]) == pytest.approx(list(expected[column]), abs=1e-3)
    assert ours["mh_delta"].isna().all()
    words = " ".join(along.summary().split())
    assert "lower scores at x = 1 than at x = 0" in words
    assert "are for a step of 1 in x" in words


def test_what_cannot_be_reviewed_is_refused(frame, result, tmp_path):
    for call, complaint in [
        (lambda: da.review(frame), "Expected Responses"),
        (lambda: da.review(read(frame), []), "anchor is empty"),
        (lambda: da.review(read(frame), "q99", **PLAIN), "no anchor item 'q99'"),
        (lambda: da.review(read(frame), seed=0.5), "seed must be"),
        (lambda: result.plot(items="q99"), "no item 'q99'"),
        (lambda: result.workbook(tmp_path / "list.csv"), "must end in .xlsx"),
    ]:
        with pytest.raises(da.DifAnchorError, match=complaint):
            call()


def test_the_command_writes_a_workbook_in_which_names_stay_text(frame, tmp_path):
    frame.rename(columns={"q02": "=SUM(A1)$x$"}).replace({"B": "<r>B</r>"}).to_csv(tmp_path / "data.csv", index=False)
    options = "--model", "2pl", "--workbook", tmp_path / "list.xlsx", "--save", tmp_path / "review.json"
    arguments = tmp_path / "data.csv", "--group", "group", "--groups", "A,<r>B</r>", *options
    done = CliRunner().invoke(main, ["review", *map(str, arguments)])
    assert done.exit_code == 0, done.output
    book = CalamineWorkbook.from_path(tmp_path / "list.xlsx")
    assert book.sheet_names == ["Items", "Curves", "How to read"]
    opening, header, worst, *others = book.get_sheet_by_name("Items", load_merged_cells=False).to_python()
    row, saved = dict(zip(header, worst, strict=True)), da.load(tmp_path / "review.json").items.iloc[0]
    assert (opening[0].startswith("3 of 12 items are flagged"), len(others)) == (True, 11)
    assert [row[title] for title in ("Item", "Review?", "Favours")] == ["=SUM(A1)$x$", "yes", "<r>B</r>"]
    assert (row["Finding"], row["Shift (logits)"]) == (
        "Higher scores in <r>B</r> than in A.",
        pytest.approx(saved["logit_dif"]),
    )
    with zipfile.ZipFile(tmp_path / "list.xlsx") as packed:
        assert b"<f>" not in packed.read("xl/worksheets/sheet1.xml")
        assert "xl/media/image1.png" in packed.namelist()


def test_without_flags_the_plot_shows_all_shifts_and_any_item_can_be_drawn():
    result = da.review(read(study({"B": {}}, persons=500)), **PLAIN)
    assert "None of the 12 items is flagged" in result.summary()
    assert len(result.plot().axes[0].get_yticks()) == 12
    assert [axes.get_title("left")[:3] for axes in result.plot(items="q05").axes] == ["q05"]

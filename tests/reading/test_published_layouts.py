"""Layouts in which people publish their data. Each must give the responses of the plain table."""

import shlex

import click
import numpy as np
import pandas as pd
import polars as pl
import pytest

import dif_anchor as da
from dif_anchor.cli import options
from dif_anchor.reading.names import find_names
from tests.support import has_note, same_scores

KEY = "BDACCABDBACD"


@click.command()
@options.data
def reader(**settings):
    return options.take_responses(settings)


def typed(path, line):
    return reader.main([str(path), *shlex.split(line)], standalone_mode=False)


def alike(one, other):
    return all(np.array_equal(a.scores, b.scores) for a, b in zip(one.samples, other.samples, strict=True))


@pytest.fixture
def items(frame):
    return frame.drop(columns="group")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.txt"


@pytest.mark.parametrize(
    ("entries", "found"),
    [
        ("M*", "M1 M2 M10"),
        ("m*", "migra"),
        ("MI*", "migra"),
        ("M1-M2", "M1 M2"),
        ("m2:Q[a]", "M2 migra M10 Q[a]"),
        ("Q[*]", "Q[a] Q[b]"),
        ("Q[ab]", "Qa"),
        ("x-1-x-2", "x-1 x-2"),
    ],
)
def test_patterns_and_ranges(entries, found):
    names = ["M1", "time1", "M2", "migra", "M10", "Q[a]", "Q[b]", "Qa", "x-1", "x-2"]
    assert [names[at] for at in find_names([entries], names, "item")] == found.split()


def test_names_and_labels_with_commas(frame, items, responses, path):
    words = items.replace({0: "No, never", 1: "Yes, often"}).rename(columns={"item01": "Sad, or low"})
    words.assign(group=frame["group"]).to_csv(path, index=False)
    for recode in ("'No, never=0,Yes, often=1'", "'No, never=0' --recode 'Yes,often=1'"):
        assert alike(typed(path, f"--group group --items 'Sad, or low,item02-item12' --recode {recode}"), responses)
    gaps = typed(path, "--group group --missing 'No, never' --recode 'Yes, often=1'")
    assert gaps.samples[0].answered[0] == items["item01"][:900].sum()


def test_a_repeated_option_is_refused(csv_file):
    for option in ("--group", "--covariate", "--weights"):
        with pytest.raises(click.UsageError, match=f"{option} is given more than once"):
            typed(csv_file, f"{option} group {option} item01")


@pytest.mark.parametrize("ending", ["dat", "xlsx"])
def test_a_table_without_a_header(frame, items, responses, tmp_path, ending):
    path, table = tmp_path / f"data.{ending}", items.assign(group=frame["group"].map({"A": 1, "B": 2}))
    if ending == "dat":
        np.savetxt(path, table, "%10.3f", encoding="utf-8-sig")
    else:
        table.to_excel(path, header=False, index=False)
    with pytest.raises(da.DifAnchorError, match="--header none"):
        da.read_responses(path, "group")
    read = typed(path, "--header none --group 13 --items 1-12")
    assert read.groups == ("1", "2")
    assert alike(read, responses)
    assert alike(da.read_responses(path, 13, header=False), responses)


def test_response_strings(frame, items, responses, path):
    strings = items.astype(str).agg("".join, axis=1)
    pd.DataFrame({"id": frame.index, "group": frame["group"], "answers": strings}).to_csv(path, index=False)
    assert alike(typed(path, "--group group --items answers"), responses)
    assert alike(typed(path, "--group group --items answers --key " + "1" * 12), responses)
    with pytest.raises(da.DifAnchorError, match="leading zeros"):
        da.read_responses(pd.read_csv(path), "group", items="answers")


def test_fixed_positions_keep_blanks_as_gaps(frame, items, path):
    gaps = items.mask(np.random.default_rng(0).random(items.shape) < 0.1)
    strings = gaps.map(lambda cell: " " if np.isnan(cell) else f"{cell:.0f}").agg("".join, axis=1)
    path.write_text("".join(f"{at:04}{frame['group'][at]}{own}".rstrip() + "\n" for at, own in strings.items()))
    read = typed(path, "--positions id=1-4,group=5,answers=6-17 --group group --items answers --id id")
    assert alike(read, da.read_responses(gaps, frame["group"]))
    assert read.index[7] == "0007"
    with pytest.raises(da.DifAnchorError, match="longest line"):
        typed(path, "--positions group=5,answers=6-18 --group group --items answers")


@pytest.mark.parametrize(
    "rows",
    [
        [["ResponseId", "group"], ["Antwort-ID", "Gruppe\n" * 70], ['{"ImportId":"_recordId"}', '{"ImportId":"QID1"}']],
        [["ResponseId", "group"], ["Response ID", "Which group?"]],
        [["Respondent ID", "group"], ["", "Response"]],
    ],
)
def test_the_extra_header_rows_of_survey_tools(frame, items, responses, path, rows):
    below = ["Response"] * 12 if rows[1][1] == "Response" else list(items)
    header = [rows[0] + list(items), *(row + below for row in rows[1:])]
    pd.DataFrame(header + frame.reset_index().to_numpy().tolist()).to_csv(path, header=False, index=False)
    assert same_scores(da.read_responses(path, "group", items="item*"), responses)
    assert same_scores(typed(path, f"--group group --items 'item*' --header 1-{len(rows)}"), responses)
    spaced = [["A title", *[""] * 13], header[0], [""] * 14, *header[1:], *frame.reset_index().to_numpy().tolist()]
    pd.DataFrame(spaced).assign(closing="").to_csv(path, header=False, index=False)
    assert same_scores(da.read_responses(path, "group", items="item*"), responses)


def test_a_question_that_spans_columns_is_named_by_both_rows(frame, items, responses, path):
    header = [["group", "Do you agree?", *[""] * 11], ["Response", *items]]
    pd.DataFrame(header + frame.to_numpy().tolist()).to_csv(path, header=False, index=False)
    read = da.read_responses(path, "group", header=[1, 2])
    assert read.items[:2] == ("Do you agree? - item01", "Do you agree? - item02")
    assert alike(read, responses)


@pytest.mark.parametrize(
    ("first", "second", "waves"),
    [
        ("{}_t1", "{}_t2", "pre=*_t1,post=*_t2"),
        ("{}_t1", "{}_t2", "pre=item*_t1,post=item*_t2"),
        ("w1.{}", "w2.{}", "pre=w1.item*,post=w2.item*"),
        ("{}", "{}b", "pre=item*,post=item*b"),
        ("{}", "again{}", "pre=item01,item02-item12,post=againitem01-againitem12"),
    ],
)
def test_waves_side_by_side(items, path, first, second, waves):
    pre, post = items[:700], items[900:].reset_index(drop=True)
    pd.concat([pre.rename(columns=first.format), post.rename(columns=second.format)], axis=1).to_csv(path)
    stacked = pd.concat([pre, post])
    by_hand = da.read_responses(stacked, ["pre"] * 700 + ["post"] * 700, groups=["pre", "post"], unit=stacked.index)
    assert typed(path, f"--waves '{waves}'").digest() == by_hand.digest()


def test_frequencies_give_exactly_the_expanded_data(frame):
    counted = frame.iloc[:, :7].value_counts().reset_index(name="k")
    expanded = counted.loc[counted.index.repeat(counted["k"])].drop(columns="k")
    one, other = da.read_responses(counted, "group", frequencies="k"), da.read_responses(expanded, "group")
    assert one.digest() == other.digest()
    fit = da.fit_anchored(one, anchor=["item01", "item02"])
    pd.testing.assert_frame_equal(fit.scores(one), fit.scores(other))
    for keywords in ({"weights": "k"}, {"weights": counted["k"].to_numpy(), "items": "item*"}):
        with pytest.raises(da.DifAnchorError, match=f"1,600 persons into {len(counted)}.*frequencies="):
            da.read_responses(counted, "group", **keywords)
    with pytest.raises(da.DifAnchorError, match="--frequencies freq"):
        da.read_responses(counted.rename(columns={"k": "freq"}), "group", items="item*")
    for counts, message in ((counted["k"] * 1e6, "can be 1 to"), (counted["k"] / 2, "whole number")):
        with pytest.raises(da.DifAnchorError, match=message):
            da.read_responses(counted.assign(k=counts), "group", frequencies="k")


def test_whole_sampling_weights_pass_where_all_patterns_differ_by_chance():
    rng = np.random.default_rng(0)
    read = da.read_responses(rng.integers(0, 2, (300, 40)), np.arange(300) % 2, weights=rng.integers(1, 9, 300))
    assert read.samples[0].weights is not None


@pytest.fixture
def raw(frame, items):
    chosen = np.where(items == 1, list(KEY), ["A" if right != "A" else "B" for right in KEY])
    return pd.DataFrame(chosen, columns=items.columns).assign(group=frame["group"])


def test_a_key_in_order_or_in_a_row(raw, responses, path):
    for key in (KEY, list(KEY), np.array(list(KEY)), pd.Series(list(KEY))):
        assert same_scores(da.read_responses(raw, "group", key=key), responses)
    row = pd.DataFrame([list(KEY)], columns=raw.columns[:12], index=["Key"])
    pd.concat([row, raw]).rename_axis("id").to_csv(path)
    for line in (
        "--key KEY",
        "--key KEY --items 'item*'",
        "--key 'first row' --id id",
        f"--key {','.join(KEY)} --id id",
    ):
        assert same_scores(typed(path, f"--group group {line}"), responses)
    with pytest.raises(da.DifAnchorError, match="11 answers for 12 items"):
        da.read_responses(raw, "group", key=list(KEY[1:]))


def test_a_key_in_a_file(raw, items, responses, path):
    pairs = [f"{item},{right}" for item, right in zip(items, KEY, strict=True)]
    wide = ["Item,Domain,Key", *(pair.replace(",", ",algebra,") for pair in pairs)]
    for lines in ([KEY], KEY, ["key", *KEY], [" ".join(KEY)], pairs[::-1], wide, [",".join(items), ",".join(KEY)]):
        path.write_text("\n".join(lines))
        read = da.read_responses(raw, "group", key=str(path))
        assert same_scores(read, responses)
        assert read.files == (path,)


def test_a_far_letter_is_not_silently_wrong(raw):
    raw.loc[3, "item02"] = "M"
    with pytest.raises(da.DifAnchorError, match="--missing m"):
        da.read_responses(raw, "group", key=KEY)


def test_recoding_by_item_and_by_first_digit(frame, responses, path):
    frame["item01"] = np.where(frame["item01"], 10 + frame.index % 3, 70 + frame.index % 10)
    frame["item02"] = 7 - 6 * frame["item02"]
    frame["item10"] = 1 - frame["item10"]
    recode = {"1?": 1, "7?": 0, "item0*": {7: 0}, "item10": {0: 1, 1: 0}}
    assert same_scores(da.read_responses(frame, "group", recode=recode), responses)
    frame.to_csv(path, index=False)
    assert same_scores(typed(path, "--group group --recode '1?=1,7?=0,item0*=7=0,item10=0=1,item10=1=0'"), responses)


def test_items_worth_points(frame, items, responses):
    for points in ([1, 2, 5, 0.5] * 3, [2.5] * 12, [10, 4] * 6):
        assert same_scores(da.read_responses(items * points, frame["group"]), responses)
    frame.loc[0, "item02"] = 5
    for strays in (frame.assign(item01=frame["item01"] * 5), frame.assign(item02=items["item02"] * 9)):
        with pytest.raises(da.DifAnchorError, match="consecutive"):
            da.read_responses(strays, "group")


def test_ordered_text_is_scored_in_its_order(frame, items, responses, tmp_path):
    levels = ["wrong", "half", "right"]
    words = items.replace({0: "wrong", 1: "right"})
    ordered = words.astype(pd.CategoricalDtype(levels, ordered=True)).assign(group=frame["group"])
    ordered.to_parquet(tmp_path / "a.parquet")
    enums = pl.from_pandas(words).cast(pl.Enum(levels)).with_columns(group=pl.Series(frame["group"]))
    unordered = words.astype(pd.CategoricalDtype(levels)).assign(group=frame["group"])
    for source in (ordered, tmp_path / "a.parquet", enums, unordered):
        read = da.read_responses(source, "group")
        assert same_scores(read, responses)
        assert has_note(read, "wrong < half < right")
    with pytest.raises(da.DifAnchorError, match="words 'right' and 'wrong'"):
        da.read_responses(words.astype("category"), frame["group"])


def test_polars_types(frame, responses, tmp_path):
    backwards = pl.from_pandas(frame[::-1]).cast({"group": pl.Categorical})
    backwards.write_parquet(tmp_path / "a.parquet")
    for source in (backwards, tmp_path / "a.parquet"):
        assert da.read_responses(source, "group").groups == ("A", "B")
    for kind in (own for name in dir(pl) if "Int" in name and isinstance(own := getattr(pl, name), type(pl.Int8))):
        assert same_scores(da.read_responses(pl.from_pandas(frame).cast({"item01": kind}), "group"), responses)


def test_guessing_is_carried_for_right_wrong_items(frame, csv_file):
    assert typed(csv_file, "--group group --guessing 'item1*=0.25'").guessing[0] == ("item10", 0.25)
    ordered = frame.assign(item01=frame["item01"] + frame["item02"])
    assert dict(da.read_responses(ordered, "group", guessing=0.2).guessing) == dict.fromkeys(frame.columns[2:], 0.2)
    with pytest.raises(da.DifAnchorError, match="below 1"):
        da.read_responses(frame, "group", guessing={"item01": 4})


def test_continuous_answers(frame, items, path):
    values = items + np.random.default_rng(0).normal(size=items.shape)
    values.iloc[0, :2] = -999, -1
    values.assign(group=frame["group"]).to_csv(path, index=False)
    with pytest.raises(da.DifAnchorError, match="continuous=True"):
        typed(path, "--group group")
    with pytest.raises(da.DifAnchorError, match="--missing -999"):
        typed(path, "--group group --continuous")
    expected = values.mask(values == -999).assign(item03=-values["item03"])[:900]
    read = typed(path, "--group group --continuous --missing -999 --reverse item03")
    np.testing.assert_allclose(read.samples[0].scores, expected)
    long = values.assign(group=frame["group"]).reset_index().melt(["index", "group"])
    keywords = {"long": ("index", "variable", "value"), "missing": -999, "reverse": "item03", "continuous": True}
    np.testing.assert_allclose(da.read_responses(long, "group", **keywords).samples[0].scores, expected)


def test_whole_numbers_may_come_as_floats(responses):
    result = da.analyze(responses, n_slope_clusters=2.0, n_intercept_clusters=1.0)
    assert len(result.clusters) == 2
    for weights in ([3.0, 1.0], np.array([3, 1]), {1.0: 3, 2.0: 1}):
        pd.testing.assert_frame_equal(result.average(weights), result.average({1: 3, 2: 1}))
    as_floats = da.bootstrap(responses, n_resamples=2.0, seed=1.0, n_jobs=1.0)
    pd.testing.assert_frame_equal(as_floats.co_clustering, da.bootstrap(responses, n_resamples=2, seed=1).co_clustering)
    with pytest.raises(da.DifAnchorError, match="whole number"):
        da.analyze(responses, n_slope_clusters=2.5)

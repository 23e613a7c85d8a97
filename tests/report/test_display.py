import io

import pytest

import dif_anchor as da
from dif_anchor.simulation import Design, generate

ODD_NAMES = {"item01": "<b>x</b>", "item02": "$x_{$", "item03": "[red]a[/b]", "item04": "\x1b[2J"}


def test_the_summary_names_groups_direction_clusters_and_intervals(result):
    text = " ".join(result.summary().split())
    assert "B (700 persons) against the reference group A (900 persons)" in text
    assert "B minus A" in text
    assert "DIF-free" not in text
    assert ", ".join(result.items.index) in text
    for row in result.estimates.itertuples():
        assert f"{row.cluster} {', '.join(result.clusters[row.cluster])}" in text
        assert f"cluster {row.cluster} {row.n_items} {row.mean_difference:.2f} [" in text
        assert f"{row.mean_difference_upper:.2f}]" in text


def test_the_summary_says_whether_there_is_dif_and_whether_the_anchor_matters():
    flipped = da.analyze(generate(Design(means=(0, 0.3), persons=(5000, 5000))).responses).summary()
    assert "Yes:" in flipped
    assert "The difference depends on the anchor" in " ".join(flipped.split())
    null = " ".join(da.analyze(generate(Design(a=0, b=0)).responses).summary().split())
    assert "None was detected" in null
    assert "no evidence of DIF" in null
    assert "depends on the anchor" not in null


def test_names_stay_text_in_terminal_notebook_and_figure(frame):
    frame = frame.rename(columns=ODD_NAMES).replace({"A": "$<i>", "B": "$_"})
    responses = da.read_responses(frame, "group")
    result = da.analyze(responses)
    for shown in (result, da.fit_anchored(responses, list(ODD_NAMES.values())), da.sweep(responses)):
        assert "[red]a[/b]" in shown.summary()
        assert "\x1b" not in shown.summary()
        assert "&lt;b&gt;x" in shown._repr_html_()
        assert "<i>" not in shown._repr_html_()
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_figure_shows_the_tables_numbers(result):
    slopes, intercepts, final = result.plot().axes
    items = result.items.loc[[label.get_text() for label in final.get_xticklabels()]]

    def points(axes):
        return [
            y
            for _, y in sorted(
                point
                for line in axes.lines
                if line.get_linestyle() == "None"
                for point in map(tuple, line.get_xydata())
            )
        ]

    assert points(slopes) == items["slope_dif"].tolist()
    assert points(intercepts) == items["intercept_dif"].fillna(0).tolist()
    drawn = {line.get_ydata()[0] for line in final.lines if len(line.get_ydata()) == 3}
    assert drawn == set(result.estimates["mean_difference"])


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_one_cluster_plots(responses, tmp_path, kind):
    result = da.analyze(responses, slope_threshold=9, intercept_threshold=9)
    result.plot(tmp_path / f"figure.{kind}").savefig(io.BytesIO())
    assert len(result.clusters) == 1
    assert kind.encode() in (tmp_path / f"figure.{kind}").read_bytes()[:300].lower()


def test_numbered_groups_do_not_read_as_a_sum(frame):
    responses = da.read_responses(frame.replace({"A": "0", "B": "1"}), "group")
    whole, anchored = (
        " ".join(each.summary().split()) for each in (da.analyze(responses), da.fit_anchored(responses, "item01"))
    )
    assert whole.startswith("Group 1 (700 persons) against the reference group 0 (900 persons)")
    assert "the mean difference (group 1 minus group 0) is" in whole
    assert "group 1 minus group 0" in whole
    assert "persons in group 1 than from those in group 0" in anchored

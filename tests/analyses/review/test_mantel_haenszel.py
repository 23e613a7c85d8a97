import json

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.analyses.review.mantel_haenszel import ets_classes
from dif_anchor.analyses.review.record import MantelHaenszel
from tests.analyses.anchored.cases import draw_frame, read
from tests.needs_r import require_r, rscript

_IN_R = """
data <- read.csv(commandArgs(TRUE))
anchor <- paste0("q", 1:4)
test <- function(item) {
  booklet <- apply(is.na(data[anchor]), 1, paste, collapse = "")
  stratum <- paste(booklet, rowSums(data[union(anchor, item)], na.rm = TRUE))
  tables <- table(data$group, factor(data[[item]], 1:0), stratum)
  found <- mantelhaen.test(tables[, , apply(tables, 3, sum) > 1])
  unname(c(log(found$estimate), diff(log(found$conf.int)) / (2 * qnorm(0.975)), found$p.value))
}
cat(jsonlite::toJSON(lapply(paste0("q", 1:7), test), digits = NA))
"""


@pytest.mark.r
def test_it_is_rs_mantelhaen_test_also_with_gaps(tmp_path):
    require_r()
    frame = draw_frame("2pl")
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "test.R").write_text(_IN_R)
    log_ratios, errors, p_values = np.transpose(json.loads(rscript(tmp_path / "test.R", tmp_path / "data.csv")))
    ours = da.review(read(frame), "q1-q4", model="2pl", trait="normal").items.sort_values("item")
    assert list(ours["mh_delta"]) == pytest.approx(-2.35 * log_ratios)
    assert list(ours["mh_delta_se"]) == pytest.approx(2.35 * errors)
    assert list(ours["mh_p_value"]) == pytest.approx(p_values)


def test_ets_classes_need_both_size_and_significance():
    deltas, errors, p_values = np.transpose(
        [(0.9, 0.1, 0), (-2, 1.5, 0.2), (1.2, 0.1, 0), (1.6, 0.4, 0), (-1.6, 0.3, 0), (np.nan,) * 3]
    )
    assert ets_classes(MantelHaenszel(deltas / 2.35, errors / 2.35, p_values)) == ["A", "A", "B", "B", "C", None]

"""What R can put in a file, written by R itself."""

import subprocess

import pytest

import dif_anchor as da
from tests.support import has_note

pytestmark = pytest.mark.r

SCRIPT = """
plain <- data.frame(g = rep(c("x", "y"), each = 3), a = c(0L, 1L, NA, 1L, 0L, 0L), b = c(1, 0, 1, 1, 0, 1), c = 0:1)
as_double <- function(...) readBin(as.raw(c(...)), "double", length(c(...)) / 8, endian = "little")

hmisc <- transform(plain, a = factor(a, levels = c(1, 0)))
for (name in c("g", "a")) hmisc[[name]] <- structure(as.factor(hmisc[[name]]), class = c("labelled", "factor"))
saveRDS(hmisc, "hmisc.rds")

long <- plain
long$g <- structure(as_double(rep(c(40, rep(0, 7)), 3), rep(c(20, 1, rep(0, 6)), 3)), class = "integer64")
saveRDS(long, "integer64.rds")

tagged <- plain
tagged$a <- replace(as.numeric(plain$a), 3, as_double(0xa2, 0x07, 0, 0, utf8ToInt("m"), 0, 0xf0, 0x7f))
saveRDS(tagged, "tagged.rds")

nested <- plain["g"]
nested$resp <- as.matrix(plain[-1])
nested$again <- 1 - nested$resp
saveRDS(nested, "nested.rds")

helper <- compiler::cmpfun(function(x) x + 1)
counts <- table(plain$a, plain$b)
fit <- lm(b ~ c, plain)
settings <- new.env()
save(helper, counts, plain, settings, file = "workspace.RData")
save(fit, plain, file = "model.RData")
bytes <- list(as.raw(1:3), c(named = as.raw(7)), as.environment("package:stats"), asNamespace("base"))
z <- list(as.environment("package:stats"), c(after = 1))
save(bytes, z, plain, file = "raw.RData")
logistic <- glm(b ~ c, binomial, plain)
save(logistic, plain, file = "glm.RData", compress = "xz")
many <- list2env(setNames(as.list(1:5000), paste0("v", 1:5000)))
save(list = ls(many), envir = many, file = "many.RData")
"""
PLAIN = [[0, 1, 0], [1, 0, 1], [-1, 1, 0]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("hmisc.rds", None),
        ("tagged.rds", None),
        ("nested.rds", "resp"),
        ("workspace.RData", None),
        ("model.RData", None),
        ("raw.RData", None),
        ("glm.RData", None),
    ],
)
def test_the_data_frame_is_read_whatever_its_classes_and_company(folder, name, items):
    read = da.read_responses(folder / name, "g", items=items)
    assert read.groups == ("x", "y")
    assert read.samples[0].scores.tolist() == PLAIN


def test_integer64_groups(folder):
    assert da.read_responses(folder / "integer64.rds", "g").groups == ("40", "276")


def test_a_tagged_missing_value_can_be_recoded(folder):
    assert has_note(da.read_responses(folder / "tagged.rds", "g"), "'.m' (1 time)")
    assert da.read_responses(folder / "tagged.rds", "g", recode={".m": 1}).samples[0].scores[2, 0] == 1


def test_a_workspace_that_cannot_be_unpacked_is_not_called_damaged(folder):
    with pytest.raises(da.DifAnchorError, match=r"only R can unpack.*saveRDS"):
        da.read_responses(folder / "many.RData", "g")

"""`read_parameters`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats
from dif_anchor.data.parameters import BANK, FORMS, Parameters
from dif_anchor.data.responses import MAX_GROUPS
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import as_path
from dif_anchor.notes import Note, coded
from dif_anchor.progress import working_on
from dif_anchor.reading.cells import as_list, fold, label_of, value_of
from dif_anchor.reading.formats.opening import choose_sheet
from dif_anchor.reading.formats.r_data import R_ENDINGS, labelled_frames
from dif_anchor.reading.names import find_name
from dif_anchor.reading.parameters.programs import by_group, recognise
from dif_anchor.reading.parameters.tidy import FORMULAS, forms_in, tidied
from dif_anchor.reading.sources import files_of, load_source
from dif_anchor.reading.table import Request
from dif_anchor.text import listing, suggestion

MODELS = ("2pl", "rasch", "3pl", "grm", "gpcm", "pcm")
WHICH_ORDERED_MODEL = (
    "The table does not say whether its ordered items are graded or partial credit items. Add model='grm', 'gpcm' "
    "or 'pcm' (--model), or a column model."
)


@working_on("Reading")
def read_parameters(
    source: Any,
    *,
    groups: Iterable[object] | None = None,
    model: str | None = None,
    values: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Parameters:
    """Read item parameters for `link`, or an item bank for `bank=`.

    A tidy table has the columns `group` (not for a bank), `item`, and one of `intercept`, `difficulty` and `d`. It
    may add `slope`, `guessing`, `testlet`, errors in `<column>_se`, and for ordered items `boundary` and `model`.
    What mirt's `coef` and `mod2values` give, and TAM's `xsi`, `item` and `item_irt`, is read as it is.

    Args:
        source: A path, a DataFrame, or a mapping from group label to one of these.
        groups: Which groups to read, the reference first. Default: all; those of one table in sorted order.
        model: The item model, where the table leaves it open: "grm", "gpcm" or "pcm".
        values: For a table with a column per group, what those hold: "intercept", "difficulty" or "d".
        sheet: The sheet of a workbook, or the table in an R file.
        encoding: That of a text file, if it is not UTF-8.
    """
    if values is not None and values not in FORMS:
        raise DifAnchorError(f"values= (--values) cannot be {values!r}. {suggestion(values, FORMS)}")
    request, notes = Request(encoding, sheet, "item", labels=("item", "group", "testlet")), list[str]()
    if isinstance(source, Mapping):
        tables = [_of_group(label_of(label), part, request, values, notes) for label, part in source.items()]
        if not tables:
            raise DifAnchorError("The mapping is empty. Give a table for each group.")
        tidy = pd.concat(tables, ignore_index=True)
        order = list(tidy["group"].unique())
    else:
        tidy = _tidy(source, request, values, notes).replace({"group": {"": BANK}})
        reference = set(tidy["reference"][:1])
        order = sorted(tidy["group"].unique(), key=lambda label: (label not in reference, _rank(label)))
    if groups is not None:
        order = list(dict.fromkeys(order[find_name(label_of(each), order, "group")] for each in as_list(groups)))
    if not 0 < len(order) <= MAX_GROUPS:
        raise DifAnchorError(f"There are {len(order):,} groups. Choose 1 to {MAX_GROUPS} with groups= (--groups).")
    tidy = _with_same_categories(_spelled_alike(tidy[tidy["group"].isin(order)], notes), notes)
    return _parameters(tidy, order, _model_of(tidy, model), notes, source)


def _rank(label: str) -> tuple[float, str]:
    """Numbers by value, before words."""
    value = value_of(label)
    return value if isinstance(value, int | float) else np.inf, fold(label)


def _of_group(label: str, source: Any, request: Request, values: str | None, notes: list[str]) -> pd.DataFrame:
    try:
        tidy = _tidy(source, request, values, notes)
    except DifAnchorError as error:
        raise DifAnchorError(f"In the table of {label}: {error}") from error
    if tidy["group"].nunique() > 1:
        raise DifAnchorError(f"The table of {label} holds several groups. Give it alone, or one table per group.")
    return tidy.assign(group=label)


def _tidy(source: Any, request: Request, values: str | None, notes: list[str]) -> pd.DataFrame:
    frame = _frame(source, request, notes).dropna(how="all")
    if values is not None:
        frame = by_group(frame, values)
    elif not (forms_in(frame) and "a1" not in frame) and (known := recognise(frame)):
        frame = known.tidy
        notes.append(Note("parameters_read", f"Read the table as {known.what}."))
    tidy = tidied(frame, notes)
    slopes = " and every slope is 1" if (tidy["slope"] == 1).all() else ", without a factor of 1.7"
    notes.append(Note("parameters_read", f"In the table, the logit is {FORMULAS[tidy['form'].iloc[0]]}{slopes}."))
    return tidy


def _frame(source: Any, request: Request, notes: list[str]) -> pd.DataFrame:
    """With R's row names as the index."""
    if isinstance(source, str | os.PathLike) and (path := as_path(source)).suffix.lower() in R_ENDINGS:
        frames = labelled_frames(path, request.encoding)
        from_mirt = any(name.split("$")[-1] == "means" or _has_par(own) for name, own in frames.items())
        if from_mirt and request.sheet is None:
            return _side_by_side(frames, path.suffix.lower() != ".rds")
        chosen, remarks = choose_sheet(
            path, {name: list(own.columns) for name, own in frames.items()}, request, "table"
        )
        notes += remarks
        return frames[chosen]
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
        raise DifAnchorError(
            "Parameters must be a path, a DataFrame, or a mapping from group label to one of these, not "
            f"{type(source).__name__}."
        )
    table, _ = load_source(source, None, request)
    notes += table.notes
    frame = table.frame.set_axis(list(table.names), axis=1).set_axis(table.index)
    if table.names[:1] == ("",):
        frame = frame.set_axis(pd.Index(frame.iloc[:, 0]))
    return frame.drop(columns="", errors="ignore")


def _has_par(frame: pd.DataFrame) -> bool:
    return "par" in frame.index or "par" in frame.columns


def _side_by_side(frames: Mapping[str, pd.DataFrame], in_workspace: bool) -> pd.DataFrame:
    """A list that mirt's coef gave, as write.csv would lay it out. In a workspace, its own name says nothing."""
    columns = {}
    for path, frame in frames.items():
        name = ".".join(path.split("$")[in_workspace:])
        for column, cells in frame.items():
            if _has_par(frame) or name.endswith("items"):
                columns[f"{name}.{column}".lstrip(".")] = cells
            else:
                columns[name] = cells.iloc[0]
    return pd.DataFrame(columns)


def _spelled_alike(tidy: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    spelling: dict[str, str] = {}
    items = [spelling.setdefault(fold(item), item) for item in tidy["item"]]
    changed = tidy["item"][tidy["item"] != items].unique()
    merged = tidy.assign(item=items)
    if merged.duplicated(["group", "item", "boundary"]).any():
        return tidy
    if len(changed):
        notes.append(Note("labels_merged", f"Matched {listing(changed)} with items that differ only in spelling."))
    return merged


def _with_same_categories(tidy: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    sizes = tidy.groupby(["group", "item"])["boundary"].transform("max")
    fewer = sizes < tidy.groupby("item")["boundary"].transform("max")
    if fewer.any():
        cells = listing(dict.fromkeys(tidy["item"][fewer] + " in " + tidy["group"][fewer]), 20)
        notes.append(Note("item_unlinked", f"Left out {cells}, with fewer categories than in other groups."))
    return tidy[~fewer]


def _model_of(tidy: pd.DataFrame, wanted: str | None) -> str | None:
    """The one that was asked for or that the table names; else the plainest that has these parameters."""
    named = {fold(name) for name in (*tidy["model"].unique(), wanted) if name}
    if unknown := sorted(named - set(MODELS)):
        raise DifAnchorError(f"A table cannot have the model {unknown[0]!r}. {suggestion(unknown[0], MODELS)}")
    ordered, guessed = tidy["boundary"].max() > 1, tidy["guessing"].max() > 0
    graded = "grm" in named
    if ordered and graded and (guessed or named & {"gpcm", "pcm", "3pl"}):
        raise DifAnchorError(
            "Graded items cannot be linked together with partial credit items or with guessing. Check model= (--model) "
            "against the table, or give the items of one kind."
        )
    unit_slopes = bool((tidy["slope"] == 1).all())
    if guessed:
        return "3pl"
    if not ordered:
        return "rasch" if unit_slopes else "2pl"
    if graded:
        return "grm"
    if named & {"gpcm", "pcm", "3pl"}:
        return "pcm" if unit_slopes else "gpcm"
    if (tidy["form"] == "d").any():
        raise DifAnchorError(WHICH_ORDERED_MODEL)
    return None


def _parameters(tidy: pd.DataFrame, groups: list[str], model: str | None, notes: list[str], source: Any) -> Parameters:
    item_of_row, items = pd.factorize(tidy["item"])
    owners = np.repeat(np.arange(len(items)), tidy.groupby(item_of_row)["boundary"].max().astype(int))
    boundary_of_row = np.searchsorted(owners, item_of_row) + tidy["boundary"].to_numpy(dtype=np.intp) - 1
    group_of_row = pd.Index(groups).get_indexer(pd.Index(tidy["group"]))

    def spread(name: str, *, by_boundary: bool = False) -> Floats:
        table = np.full((len(groups), len(owners if by_boundary else items)), np.nan)
        given = tidy[name].notna().to_numpy()
        table[group_of_row[given], (boundary_of_row if by_boundary else item_of_row)[given]] = tidy[name][given]
        return table

    of_groups = tidy.groupby("group")[["form", "mean", "variance"]].first().reindex(groups)
    in_testlets = tidy[tidy["testlet"] != ""]
    return Parameters(
        groups=tuple(groups),
        items=tuple(items),
        owners=owners,
        slopes=spread("slope"),
        slope_errors=spread("slope_se"),
        forms=tuple(of_groups["form"].fillna(FORMS[0])),
        values=spread("value", by_boundary=True),
        errors=spread("error", by_boundary=True),
        guessing=np.nan_to_num(spread("guessing")),
        means=of_groups["mean"].to_numpy(dtype=float),
        variances=of_groups["variance"].to_numpy(dtype=float),
        model=model,
        testlets=tuple(dict(zip(in_testlets["item"], in_testlets["testlet"], strict=True)).items()),
        notes=coded(notes),
        files=files_of(source),
    )

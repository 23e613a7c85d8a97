"""The persons' background variables, from the file that holds their responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.data.responses import Responses
from dif_anchor.reading.cells import Declared, Value, value_of
from dif_anchor.reading.codes import make_rules
from dif_anchor.reading.covariate import shared_codes
from dif_anchor.reading.names import find_names
from dif_anchor.reading.sources import character_spans, header_rows, load_source
from dif_anchor.reading.table import Request


def read_background(
    source: Any, keywords: Mapping[str, Any], plain: Sequence[str], categorical: Sequence[str], responses: Responses
) -> tuple[pd.DataFrame, list[str]]:
    """`keywords` are those that read the responses. A `plain` column is numeric if all its values are numbers.

    Codes of `missing` count as they do in a covariate, and the notes say so.
    """
    labels = [] if responses.index is None else [str(name) for name in responses.index.names if name]
    request = Request(
        keywords["encoding"],
        keywords["sheet"],
        wanted=(*plain, *categorical, *labels),
        labels=tuple(labels),
        header=header_rows(keywords["header"]),
        positions=character_spans(keywords["positions"]),
    )
    table, _ = load_source(source, None, request)
    as_categories = find_names(categorical, table.known, "column")
    columns = dict.fromkeys([*find_names(plain, table.known, "column"), *as_categories])
    rules, found, notes = make_rules(keywords["missing"], None), {}, list[str]()
    for at in columns:
        name = table.names[at]
        gaps = rules.missing_in(name) | {code for code in rules.missing if isinstance(code, str)}
        found[name] = values = _values(table.frame.iloc[:, at], gaps, at in as_categories)
        if isinstance(values, np.ndarray):
            coded, said = shared_codes(values, rules.missing, name)
            values[coded] = np.nan
            notes += said
    frame = pd.DataFrame(found)
    if responses.index is None or (len(frame) == len(responses.index) and responses.n_patterns is None):
        return frame, notes
    # A long file repeats each person's background on every row.
    ids = {name: table.frame.iloc[:, table.names.index(name)].to_numpy() for name in labels if name in table.names}
    return (frame.assign(**ids).drop_duplicates() if ids else frame), notes


def _values(cells: "pd.Series[Any]", gaps: frozenset[Value], categorical: bool) -> Any:
    positions, distinct = pd.factorize(cells)
    written = map(value_of, distinct.tolist())
    values = [None if isinstance(value, Declared) or value in gaps else value for value in written]
    if not categorical and not any(isinstance(value, str) for value in values):
        return np.array([*values, None], dtype=float)[positions]
    return pd.Categorical([*(None if value is None else str(value) for value in values), None])[positions]

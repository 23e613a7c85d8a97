"""The persons' background variables, from the file that holds their responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.data.responses import Responses
from dif_anchor.reading.cells import Declared, value_of
from dif_anchor.reading.names import find_names
from dif_anchor.reading.sources import character_spans, header_rows, load_source
from dif_anchor.reading.table import Request


def read_background(
    source: Any, keywords: Mapping[str, Any], plain: Sequence[str], categorical: Sequence[str], responses: Responses
) -> pd.DataFrame:
    """`keywords` are those that read the responses. A `plain` column is numeric if all its values are numbers."""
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
    frame = pd.DataFrame({table.names[at]: _values(table.frame.iloc[:, at], at in as_categories) for at in columns})
    if responses.index is None or len(frame) == len(responses.index):
        return frame
    # A long file repeats each person's background on every row.
    ids = {name: table.frame.iloc[:, table.names.index(name)].to_numpy() for name in labels if name in table.names}
    return frame.assign(**ids).drop_duplicates()


def _values(cells: "pd.Series[Any]", categorical: bool) -> Any:
    positions, distinct = pd.factorize(cells)
    values = [None if isinstance(value, Declared) else value for value in map(value_of, distinct.tolist())]
    if not categorical and not any(isinstance(value, str) for value in values):
        return np.array([*values, None], dtype=float)[positions]
    return pd.Categorical([*(None if value is None else str(value) for value in values), None])[positions]

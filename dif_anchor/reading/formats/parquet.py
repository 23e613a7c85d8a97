"""Parquet, through pyarrow. It is large, but the lighter readers lose the order of a factor's levels."""

from pathlib import Path
from typing import Any

import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.formats.opening import reading
from dif_anchor.reading.table import Request, Table, column_name, numbered

_WRITERS_OF_FACTORS = {b"pandas", b"r"}


def read_parquet(path: Path, request: Request) -> Table:
    with reading(path, "a Parquet file"), _open(path) as file:
        stored = file.schema_arrow.names
        columns, unread = request.choose([column_name(name) for name in stored])
        data = file.read(columns=list(dict.fromkeys(stored[at] for at in columns)))
        # Without pandas' metadata a saved index is a column like any other.
        frame = data.to_pandas(ignore_metadata=True)
        if not (file.schema_arrow.metadata or {}).keys() & _WRITERS_OF_FACTORS:
            # Others list the categories as they first appear.
            frame = frame.astype({name: object for name, kind in frame.dtypes.items() if _is_unordered(kind)})
    return Table(numbered(frame), tuple(map(column_name, frame.columns)), unread=unread)


def _open(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    try:
        return ParquetFile(path, page_checksum_verification=True)
    except NotImplementedError as error:
        raise DifAnchorError(
            f"{path} has a column of a type that pyarrow lacks ({error}). Read it with Polars, and pass the frame."
        ) from error


def _is_unordered(dtype: object) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered

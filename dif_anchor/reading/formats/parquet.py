"""Parquet, through pyarrow."""

from pathlib import Path

from dif_anchor.reading.formats.opening import reading
from dif_anchor.reading.table import Request, Table, column_name, numbered


def read_parquet(path: Path, request: Request) -> Table:
    from pyarrow.parquet import ParquetFile

    with reading(path, "a Parquet file"), ParquetFile(path, page_checksum_verification=True) as file:
        stored = file.schema_arrow.names
        columns, unread = request.choose([column_name(name) for name in stored])
        data = file.read(columns=list(dict.fromkeys(stored[at] for at in columns)))
        # Without pandas' metadata a saved index is a column like any other.
        frame = data.to_pandas(ignore_metadata=True)
    return Table(numbered(frame), tuple(map(column_name, frame.columns)), unread=unread)

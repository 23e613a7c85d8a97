"""A large result's fits and covariances, as MessagePack in xz and then in pieces of Base85.

That takes a third of the room of JSON, and loses no digit. It is written piece by piece, so it is never all in memory.
"""

import base64
import lzma
from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from dif_anchor.progress import tracked, working_on
from dif_anchor.saved.schema import SavedEstimates

_COMPRESSION = {
    "id": lzma.FILTER_LZMA2,
    "preset": 0,
    # What repeats is a whole number, so the first match found will do. A deeper search takes four times as long.
    "mode": lzma.MODE_NORMAL,
    "mf": lzma.MF_HC4,
    "depth": 1,
    "nice_len": 16,
    # A number takes nine bytes, so positions, which xz otherwise counts in fours, tell nothing.
    "pb": 0,
    "lc": 4,
}
# Half again as fast, for a tenth more room.
_HASTE, _MANY_BYTES = {"mode": lzma.MODE_FAST, "nice_len": 8, "dict_size": 2**16}, 50_000_000
_MOST_ENTRIES_AT_ONCE = 30_000
_BY_ITEM = "slopes", "intercepts", "item_covariances", "d", "d_errors"
# MessagePack's marks for a map and for a list, whose length follows in four bytes.
_MAP, _LIST = b"\xdf", b"\xdd"


def exceeds(value: Any, n_bytes: int) -> bool:
    """Whether it is larger than that before compression."""
    return any(size > n_bytes for size in accumulate(map(len, _message_pack(value))))


def packed(value: Any) -> Iterator[str]:
    size = sum(map(len, _message_pack(value)))
    compressor = lzma.LZMACompressor(filters=[_COMPRESSION | (_HASTE if size > _MANY_BYTES else {})])
    with working_on("bytes", size) as advance:
        for piece in _message_pack(value):
            if compressed := compressor.compress(piece):
                yield base64.b85encode(compressed).decode()
            advance(len(piece))
    yield base64.b85encode(compressor.flush()).decode()


def unpacked(pieces: Collection[str]) -> dict[str, Any]:
    """An analysis's fits are checked against the schema one by one, and keep their bulk as arrays."""
    decompressor, message = lzma.LZMADecompressor(), bytearray()
    for piece in tracked(pieces, "pieces"):
        message += decompressor.decompress(base64.b85decode(piece))
    if not decompressor.eof:
        raise ValueError("its packed part ends early")
    parts = msgspec.msgpack.decode(message, type=dict[str, msgspec.Raw])
    fits = parts.pop("fits", None)
    document = {key: msgspec.msgpack.decode(part) for key, part in parts.items()}
    if fits is not None:
        by_name = msgspec.msgpack.decode(fits, type=dict[str, msgspec.Raw])
        document["fits"] = {name: _fit(fit) for name, fit in by_name.items()}
    return document


def _fit(message: msgspec.Raw) -> SavedEstimates | None:
    fit: SavedEstimates | None = msgspec.msgpack.decode(message, type=SavedEstimates | None)
    for name in _BY_ITEM if fit else ():
        setattr(fit, name, np.array(getattr(fit, name), dtype=float))
    return fit


def _message_pack(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield _MAP + len(value).to_bytes(4)
        for key, entry in value.items():
            yield msgspec.msgpack.encode(key)
            yield from _message_pack(entry)
    elif _may_be_long(value):
        yield _LIST + len(value).to_bytes(4)
        for entry in value:
            yield from _message_pack(entry)
    else:
        yield msgspec.msgpack.encode(value, enc_hook=np.ndarray.tolist)


def _may_be_long(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 1 and value.size > _MOST_ENTRIES_AT_ONCE
    return isinstance(value, list) and any(isinstance(entry, dict) for entry in value[:1])

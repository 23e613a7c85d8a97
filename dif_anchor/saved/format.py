"""The file of a saved result: strict JSON that names its format and kind, with tables for other programs."""

import base64
import json
import lzma
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.saved.conversion import plain
from dif_anchor.saved.schema import KINDS, Saved, SavedAnalysis
from dif_anchor.saved.upgrade import from_format_1

FORMAT = "dif-anchor result"
FORMAT_VERSION = 2
_SIGNS_OF_DAMAGE = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, lzma.LZMAError
_BULKY = ("fits", "configural_covariance", "contents")
_MOST_PLAIN_BYTES, _PIECE = 4_000_000, 2**18
# A number takes nine bytes, so positions, which xz otherwise counts in fours, tell nothing.
_COMPRESSION = {"id": lzma.FILTER_LZMA2, "preset": 4, "pb": 0, "lc": 4}


def encode(kind: str, contents: object, views: Mapping[str, Any]) -> str:
    """`contents` is all that loading needs. `views` are further keys, which only other programs read."""
    saved = msgspec.convert(plain(contents), KINDS[kind])
    body = msgspec.structs.asdict(saved) if isinstance(saved, SavedAnalysis) else {"contents": saved}
    return as_json({"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind, **views, **_packed(body)})


def _packed(body: dict[str, Any]) -> dict[str, Any]:
    """A large result's fits and covariances take a third of the room as compressed MessagePack, and lose no digit."""
    bulky = msgspec.msgpack.encode({key: body[key] for key in _BULKY if key in body})
    if len(bulky) <= _MOST_PLAIN_BYTES:
        return body
    rest = {key: value for key, value in body.items() if key not in _BULKY}
    packed = lzma.compress(bulky, filters=[_COMPRESSION])
    # In pieces, because the encoder takes forty times the memory of what it is given.
    pieces = (packed[start : start + _PIECE] for start in range(0, len(packed), _PIECE))
    return rest | {"packed": [base64.b85encode(piece).decode() for piece in pieces]}


def decode(text: str, origin: str) -> tuple[str, Saved]:
    """The kind of result and its contents, in today's format and checked against the schema."""
    document = msgspec.json.decode(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DifAnchorError(
            f"{origin} is not a saved result. Give a file that save() or --save wrote. In release 0.1.0, "
            "only the result of analyze without --pairs held enough to be opened."
        )
    if document["format_version"] == 1:
        document = from_format_1(document)
    if document["format_version"] != FORMAT_VERSION:
        raise DifAnchorError(
            f"{origin} has format version {document['format_version']!r}, and this release reads versions 1 to "
            f"{FORMAT_VERSION}. Upgrade dif-anchor."
        )
    if "packed" in document:
        document |= msgspec.msgpack.decode(lzma.decompress(b"".join(map(base64.b85decode, document.pop("packed")))))
    kind = document["kind"]
    if kind not in KINDS:
        raise DifAnchorError(f"{origin} holds a result of the unknown kind {kind!r}. Upgrade dif-anchor.")
    if KINDS[kind] is SavedAnalysis:
        contents = {key: document[key] for key in SavedAnalysis.__struct_fields__ if key in document}
    else:
        contents = document["contents"]
    return kind, msgspec.convert(contents, KINDS[kind])


@contextmanager
def refusing_damage(origin: str, *also: type[Exception]) -> Iterator[None]:
    """Whatever goes wrong in taking a file's values for a result is the file's fault."""
    faults: tuple[type[Exception], ...] = (*_SIGNS_OF_DAMAGE, *also)
    try:
        yield
    except faults as error:
        raise DifAnchorError(
            f"{origin} is damaged or not a saved result ({type(error).__name__}: {error}). Save the result again."
        ) from error


def as_json(document: Mapping[str, Any]) -> str:
    """A line per key, so that even a large document can be skimmed. A missing or infinite number is null."""
    lines = (f'  "{key}": {_one_line(value)}' for key, value in document.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    # ASCII reads the same in every terminal and under every system's default encoding.
    return text if text.isascii() else re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)


def _one_line(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        value = (value.reset_index() if value.index.name else value).to_dict("records")
    return msgspec.json.format(msgspec.json.encode(plain(value)), indent=0).decode()

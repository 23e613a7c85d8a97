"""The file of a saved result: strict JSON that names its format and kind, with tables for other programs."""

import json
import lzma
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.saved.conversion import plain
from dif_anchor.saved.packing import exceeds, packed, unpacked
from dif_anchor.saved.schema import KINDS, Saved, SavedAnalysis
from dif_anchor.saved.upgrade import from_format_1

FORMAT = "dif-anchor result"
FORMAT_VERSION = 2
_SIGNS_OF_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    EOFError,
    lzma.LZMAError,
    msgspec.MsgspecError,
)
_BULKY = ("fits", "configural_covariance", "contents")
_MOST_PLAIN_BYTES = 4_000_000


def encode(kind: str, contents: object, views: Mapping[str, Any]) -> Iterator[str]:
    """The text, in pieces. `contents` is all that loading needs. `views` are further keys for other programs."""
    parts = plain(contents)
    if KINDS[kind] is not SavedAnalysis:
        parts = {"contents": parts}
    bulky = {key: parts[key] for key in _BULKY if key in parts}
    if not exceeds(bulky, _MOST_PLAIN_BYTES):
        bulky = {}
    # The schema checks the bulky parts too, but without their arrays, which as lists would fill the memory.
    listed = {key: _as_lists(part, hollow=key in bulky) for key, part in parts.items()}
    saved = msgspec.convert(listed.get("contents", listed), KINDS[kind])
    body = msgspec.structs.asdict(saved) if isinstance(saved, SavedAnalysis) else {"contents": saved}
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind, **views, **body}
    # A line per key, so that even a large document can be skimmed.
    yield "{\n" + ",\n".join(f'  "{key}": {as_json(value)}' for key, value in document.items() if key not in bulky)
    if bulky:
        pieces = packed(bulky)
        yield f',\n  "packed": ["{next(pieces)}"'
        yield from (f', "{piece}"' for piece in pieces)
        yield "]"
    yield "\n}\n"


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
        document |= unpacked(document.pop("packed"))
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


def as_json(value: Any) -> str:
    """On one line. A missing or infinite number is null."""
    if isinstance(value, pd.DataFrame):
        value = (value.reset_index() if value.index.name else value).to_dict("records")
    text = msgspec.json.format(msgspec.json.encode(plain(value), enc_hook=np.ndarray.tolist), indent=0).decode()
    # ASCII reads the same in every terminal and under every system's default encoding.
    return text if text.isascii() else re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)


def _as_lists(value: Any, *, hollow: bool) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda array: [] if hollow else array.tolist())

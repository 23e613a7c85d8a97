"""The schema as a line per field. Until format 2 is released, `python -m tests.saved.pinned` pins it anew."""

import json
from pathlib import Path

import msgspec

from dif_anchor.saved.schema import KINDS

PINNED = Path(__file__).with_name("format_2.txt")


def listing():
    references, parts = msgspec.json.schema_components(KINDS.values(), ref_template="{name}")
    lines = [f"{kind} = {reference['$ref']}" for kind, reference in zip(KINDS, references, strict=True)]
    for name, part in parts.items():
        lines += [f"{name}.{field}: {_short(kind)}" for field, kind in part["properties"].items()]
    return "\n".join(sorted(lines)) + "\n"


def _short(kind):
    default = f" = {json.dumps(kind['default'])}" if "default" in kind else ""
    if "anyOf" in kind:
        return " | ".join(sorted(map(_short, kind["anyOf"]))) + default
    if "enum" in kind:
        return " | ".join(map(json.dumps, kind["enum"])) + default
    if "prefixItems" in kind:
        return f"({', '.join(map(_short, kind['prefixItems']))}){default}"
    if "items" in kind:
        return f"[{_short(kind['items'])}]{default}"
    if "additionalProperties" in kind:
        return f"{{{_short(kind['additionalProperties'])}}}{default}"
    return (kind.get("$ref") or kind["type"]) + default


if __name__ == "__main__":
    PINNED.write_text(listing())

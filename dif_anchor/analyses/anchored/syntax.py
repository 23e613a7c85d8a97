"""R code that repeats an anchored fit. Users' names stand only inside R strings, never in code or comments."""

import json
import math
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.analyses.anchored.cohorts import in_group
from dif_anchor.data.responses import Responses
from dif_anchor.data.standardizing import standardized
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import Writer, text_writer
from dif_anchor.method.defaults import LANGUAGES
from dif_anchor.method.posterior import Population, grid_of
from dif_anchor.method.settings import choice
from dif_anchor.model.family import Answers
from dif_anchor.model.guessing import GUESSING, guessing_chances
from dif_anchor.text import listing

DATA_FILE = "responses.rds"
_LINE = 100
_REACH = 6.5
_MIRT_TYPES = {
    "2pl": ("2PL", "2PL"),
    "rasch": ("Rasch", "Rasch"),
    "pcm": ("Rasch", "Rasch"),
    "gpcm": ("2PL", "gpcm"),
    "grm": ("2PL", "graded"),
    "3pl": ("3PL", "gpcm"),
}
"""mirt's type of a binary and of an ordered item."""
_CUMULATIVE = ("2pl", "rasch", "grm")
"""The models that have a counterpart in lavaan whatever their items."""
_AS_CUMULATIVE = ("pcm", "gpcm")
"""And those that have one if all items are binary."""


def r_code(anchoring: Anchoring, language: str) -> str:
    language = choice("syntax", language, LANGUAGES)
    if anchoring.bank is not None:
        raise DifAnchorError("There is no R code for a fit on a bank. To repeat it in R, fit with backend='mirt'.")
    if anchoring.data.covariate:
        raise DifAnchorError(f"{language} has no model whose items change along a covariate. Cut it into groups.")
    if (trait := anchoring.layout.family.trait) != "normal":
        raise DifAnchorError(f"{language} cannot repeat trait={trait!r}. Fit with trait='normal' for R code.")
    own = _for_mirt(anchoring) if language == "mirt" else _for_lavaan(anchoring)
    # Imported here because it adds to every command's start.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    # R code, not HTML: the filter `r` does the quoting.
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["r"] = _vector
    return environment.get_template(f"{language}.R.jinja").render(_shared(anchoring) | own)


def r_writers(anchoring: Anchoring, responses: Responses, language: str) -> dict[str, Writer]:
    """The code and its data, by file name."""
    code = r_code(anchoring, language)
    frame = _as_frame(anchoring, in_group(anchoring.data, responses, None))

    def write_data(path: Path) -> None:
        from rdata import write_rds

        write_rds(path, frame)

    return {f"{language.lower()}.R": text_writer(lambda: code), DATA_FILE: write_data}


def _columns(anchoring: Anchoring) -> tuple[str, str]:
    """The names of the group and the weight column, which no item may have."""
    group, weight = "group", "weight"
    while {group, weight} & set(anchoring.data.items):
        group, weight = f".{group}", f".{weight}"
    return group, weight


def _as_frame(anchoring: Anchoring, responses: Responses) -> pd.DataFrame:
    """Each answer's code after `missing`, `recode` and `key`."""
    if anchoring.data.scales:
        responses = standardized(responses, [(item, 0, 1) for item in responses.items])
    samples, (group, weight) = responses.samples, _columns(anchoring)
    scores = np.concatenate([sample.scores for sample in samples])
    of_persons = np.repeat(np.arange(len(samples)), [len(sample.scores) for sample in samples])
    columns: dict[str, Any] = {group: pd.Categorical.from_codes(of_persons, pd.Index(responses.groups, dtype=object))}
    if samples[0].weights is not None:
        columns[weight] = np.concatenate([sample.weights_or_ones for sample in samples])
    for item, codes, column in zip(responses.items, responses.categories, scores.T, strict=True):
        columns[item] = np.array([*codes, np.nan])[column] if codes else column.astype(float)
    return pd.DataFrame(columns)


def _shared(anchoring: Anchoring) -> dict[str, Any]:
    data, fit, family = anchoring.data, anchoring.fit, anchoring.layout.family
    positions = [data.items.index(item) for item in data.calibrated]
    group, weight = _columns(anchoring)
    return {
        "data_file": DATA_FILE,
        "label": family.label,
        "group_column": group,
        "weight_column": weight,
        "design": bool(data.design),
        "groups": data.groups,
        "items": data.calibrated,
        "codes": _list_of([data.categories[at] for at in positions]),
        "category_scores": _list_of([data.category_scores[at] for at in positions]),
        "answered": np.sum(data.answered, axis=0)[positions].tolist(),
        "anchor": anchoring.anchor,
        "free_items": [item for item, _ in anchoring.free],
        "free_groups": [label for _, label in anchoring.free],
        "continuous": family.answers is Answers.CONTINUOUS,
        "centres": [mean for item, mean, _ in data.scales if item in data.calibrated],
        "sds": [sd for item, _, sd in data.scales if item in data.calibrated],
        "unit_slopes": family.unit_slopes,
        "tie_all_slopes": anchoring.tie_all_slopes and not family.unit_slopes,
        "means": (fit.means.round(4) + 0).tolist(),
        "variances": fit.variances.round(4).tolist(),
    }


def _for_mirt(anchoring: Anchoring) -> dict[str, Any]:
    fit, layout = anchoring.fit, anchoring.layout
    if anchoring.model not in _MIRT_TYPES:
        raise DifAnchorError(f"mirt has no counterpart of the {layout.family.label} model. Try syntax('lavaan').")
    binary, ordered = _MIRT_TYPES[anchoring.model]
    types = [ordered if count > 1 else binary for count in np.bincount(layout.owners)]
    # mirt has one grid for all groups, so it must be as wide as the widest needs, and as fine as the narrowest.
    sds = np.sqrt(fit.variances)
    limits = math.floor((fit.means - _REACH * sds).min()), math.ceil((fit.means + _REACH * sds).max())
    grids = [grid_of(Population.of(fit, layout, group), None).nodes for group in range(len(sds))]
    spacing = min(sd * (nodes[1] - nodes[0]) for sd, nodes in zip(sds, grids, strict=True))
    return {
        "types": types[:1] if len(set(types)) == 1 else types,
        "guessing": _guessing(anchoring) if GUESSING in fit.further else None,
        "limits": limits,
        "n_nodes": math.ceil((limits[1] - limits[0]) / spacing) + 1,
    }


def _guessing(anchoring: Anchoring) -> dict[str, Any]:
    """The prior, and the chances that were fixed, which are those without an error."""
    layout, fit = anchoring.layout, anchoring.fit
    block = next(own for own in layout.family.further if own.name == GUESSING)
    fixed = np.fmax.reduce(fit.item_errors().further[GUESSING]) == 0
    return {
        "centre": round(block.typical, 8),
        "sd": block.prior_sd,
        "fixed_items": [anchoring.data.calibrated[item] for item in block.items(layout.owners)[fixed]],
        "fixed_chances": guessing_chances(np.fmax.reduce(fit.further[GUESSING])[fixed]).round(8).tolist(),
    }


def _for_lavaan(anchoring: Anchoring) -> dict[str, Any]:
    data, layout = anchoring.data, anchoring.layout
    models = _CUMULATIVE + _AS_CUMULATIVE * (len(layout.owners) == layout.n_items)
    if anchoring.model not in models and layout.family.answers is not Answers.CONTINUOUS:
        raise DifAnchorError(
            f"lavaan has no counterpart of the {layout.family.label} model: it knows neither adjacent categories nor "
            "guessing. Use syntax('mirt'), or fit model='grm'."
        )
    if lacking := [item for item, seen in zip(data.calibrated, layout.seen.T, strict=True) if not seen.all()]:
        instead = ", or use syntax('mirt')" if anchoring.model in _MIRT_TYPES else ""
        raise DifAnchorError(
            f"lavaan needs every item in every group, but some group never answered {listing(lacking)}. Leave those "
            f"out with items= (--items){instead}."
        )
    return {}


def _string(text: str) -> str:
    """In ASCII, so that the code means the same under any encoding."""
    plain = (json.dumps(letter)[1:-1] if " " <= letter <= "~" else rf"\U{{{ord(letter):x}}}" for letter in text)
    return f'"{"".join(plain)}"'


def _vector(values: str | Iterable[str | float]) -> str:
    if isinstance(values, str):
        return _string(values)
    return _call("c", [_string(value) if isinstance(value, str) else repr(value) for value in values])


def _list_of(vectors: list[tuple[int, ...]]) -> str:
    if len(set(vectors)) == 1:
        return f"rep(list({_vector(vectors[0])}), length(items))"
    return _call("list", [_vector(vector) for vector in vectors])


def _call(function: str, arguments: list[str]) -> str:
    """Lines break between the arguments, never inside a string."""
    lines = [""]
    for argument in arguments:
        if lines[-1] and len(lines[-1]) + len(argument) > _LINE:
            lines.append("")
        lines[-1] += f"{argument}, "
    inner = "\n".join(line.rstrip() for line in lines).removesuffix(",")
    return f"{function}({inner})" if len(lines) == 1 else f"{function}(\n{textwrap.indent(inner, '  ')}\n)"

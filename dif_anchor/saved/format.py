"""The saved form of a result."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from dif_anchor.backend import Covariance
from dif_anchor.data.responses import Covariate
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.comparison import MODEL_NAMES
from dif_anchor.method.record import (
    Analysis,
    Anchor,
    Dataset,
    DesignEffects,
    Estimates,
    Margin,
    Provenance,
    SlopeCluster,
    WaldTest,
)
from dif_anchor.method.settings import Criterion, Settings
from dif_anchor.presentation.export import as_json, grounds_of
from dif_anchor.presentation.tables import estimates_table, invariance_table, items_table, named_fits
from dif_anchor.saved.soundness import require_sound

FORMAT = "dif-anchor result"
FORMAT_VERSION = 1


def encode(analysis: Analysis) -> str:
    covariance = analysis.configural_covariance
    return as_json(
        {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **grounds_of(analysis),
            "clusters": {str(number): anchor.items for number, anchor in enumerate(analysis.anchors, 1)},
            "estimates": estimates_table(analysis),
            "invariance": invariance_table(analysis),
            "items": items_table(analysis),
            "notes": analysis.notes,
            "left_out": dict(analysis.left_out),
            "slope_clusters": [asdict(step) for step in analysis.steps],
            "fits": {name: fit and asdict(fit) for name, fit in named_fits(analysis).items()},
            "cluster_tests": [anchor.test and asdict(anchor.test) for anchor in analysis.anchors],
            "margins": [margin and asdict(margin) for margin in analysis.margins],
            "configural_covariance": covariance and {"blocks": covariance.blocks, "factor": covariance.factor},
        }
    )


def decode(text: str, origin: str) -> Analysis:
    """The tables are rebuilt from the fits; they are in the file for other programs."""
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DifAnchorError(f"{origin} is not a saved result. Give a file that result.save() or --json wrote.")
        if document["format_version"] != FORMAT_VERSION:
            raise DifAnchorError(
                f"{origin} has format version {document['format_version']!r}, and this release reads version "
                f"{FORMAT_VERSION}. Upgrade dif-anchor."
            )
        analysis = _analysis(document)
        require_sound(analysis)
        return analysis
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise DifAnchorError(
            f"{origin} is damaged or not a saved result ({type(error).__name__}: {error}). Save the result again."
        ) from error


def _analysis(document: Mapping[str, Any]) -> Analysis:
    covariate = document["data"]["covariate"]
    data = Dataset(**_tuples(document["data"]) | {"files": (), "covariate": covariate and Covariate(**covariate)})
    settings = _tuples(document["settings"])
    criteria = {step: Criterion(**settings[step]) for step in ("slopes", "intercepts")}
    fits = {name: None if fit is None else _estimates(fit, data) for name, fit in document["fits"].items()}
    configural, metric, scalar = (fits[name] for name in MODEL_NAMES)
    if configural is None:
        raise ValueError("the configural fit is empty")
    of_slopes, of_intercepts = map(_margin, document["margins"])
    clusters = [str(number + 1) for number in range(len(document["clusters"]))]
    return Analysis(
        Settings(**settings | criteria),
        Provenance(**document["provenance"]),
        data,
        (configural, metric, scalar),
        _covariance(document["configural_covariance"], data),
        tuple(_slope_cluster(step, data) for step in document["slope_clusters"]),
        tuple(
            Anchor(tuple(document["clusters"][number]), fits[f"cluster {number}"], test and WaldTest(**test))
            for number, test in zip(clusters, document["cluster_tests"], strict=True)
        ),
        (of_slopes, of_intercepts),
        tuple(document["left_out"].items()),
        _tuples(document["notes"]),
    )


def _margin(margin: Mapping[str, Any] | None) -> Margin | None:
    if margin is None:
        return None
    return Margin(float(margin["lower"]), math.inf if margin["upper"] is None else float(margin["upper"]))


def _covariance(parts: Mapping[str, Any] | None, data: Dataset) -> Covariance | None:
    if parts is None:
        return None
    shape = len(data.groups), len(data.calibrated) + len(data.owners) + 2
    factor = np.array(parts["factor"], dtype=float)
    factor = factor.reshape(*shape, factor.shape[-1])
    return Covariance(np.array(parts["blocks"], dtype=float).reshape(*shape, shape[1]), factor, factor)


def _slope_cluster(step: Mapping[str, Any], data: Dataset) -> SlopeCluster:
    shape = len(step["items"]), len(data.groups) - 1
    values = {name: np.array(step[name], dtype=float).reshape(shape) for name in ("slope_dif", "intercept_dif")}
    return SlopeCluster(**_tuples(step) | values | {"test": step["test"] and WaldTest(**step["test"])})


def _estimates(fit: Mapping[str, Any], data: Dataset) -> Estimates:
    boundaries = len(data.owners)
    shapes = {
        "slopes": (len(data.calibrated),),
        "item_covariances": (boundaries, 2, 2),
        "moment_covariances": (3, 3),
        **dict.fromkeys(("intercepts", "d", "d_errors"), (boundaries,)),
        **dict.fromkeys(("means", "variances"), ()),
    }
    return Estimates(
        **{name: np.array(fit[name], dtype=float).reshape(len(data.groups), *shape) for name, shape in shapes.items()},
        log_likelihood=float(fit["log_likelihood"]),
        n_parameters=int(fit["n_parameters"]),
        design_df=None if fit["design_df"] is None else int(fit["design_df"]),
        wald=math.nan if fit["wald"] is None else float(fit["wald"]),
        design_effects=fit.get("design_effects") and DesignEffects(**fit["design_effects"]),
        group_df=tuple(fit.get("group_df", ())),
        comparison_df=tuple(fit.get("comparison_df", ())),
    )


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(entry) for key, entry in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value

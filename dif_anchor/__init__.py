"""Compare groups on a test by `link`, or under every item cluster of Pohl & Schulze (2020) by `analyze`."""

from importlib import import_module
from typing import TYPE_CHECKING

from dif_anchor.errors import DifAnchorError
from dif_anchor.version import __version__

if TYPE_CHECKING:
    from dif_anchor.analyses.analyze.result import Result, analyze
    from dif_anchor.analyses.anchored.pooling import pool
    from dif_anchor.analyses.anchored.result import AnchoredResult, fit_anchored
    from dif_anchor.analyses.bootstrap.result import BootstrapResult, bootstrap
    from dif_anchor.analyses.diagnosis.result import Diagnosis, diagnose
    from dif_anchor.analyses.link.result import Linking, link
    from dif_anchor.analyses.loading import load
    from dif_anchor.analyses.pairs import PairsResult, analyze_pairs
    from dif_anchor.analyses.review.result import Review, review
    from dif_anchor.analyses.rivals.result import RivalsResult, compare_anchors
    from dif_anchor.analyses.sweep import SweepResult, sweep
    from dif_anchor.analyses.validation.result import ValidationResult, validate
    from dif_anchor.data.parameters import Parameters
    from dif_anchor.data.responses import Responses
    from dif_anchor.reading.parameters.read import read_parameters
    from dif_anchor.reading.read import read_responses

__all__ = [
    "AnchoredResult",
    "BootstrapResult",
    "Diagnosis",
    "DifAnchorError",
    "Linking",
    "PairsResult",
    "Parameters",
    "Responses",
    "Result",
    "Review",
    "RivalsResult",
    "SweepResult",
    "ValidationResult",
    "__version__",
    "analyze",
    "analyze_pairs",
    "bootstrap",
    "compare_anchors",
    "diagnose",
    "fit_anchored",
    "link",
    "load",
    "pool",
    "read_parameters",
    "read_responses",
    "review",
    "sweep",
    "validate",
]

_HOMES = {
    "data.responses": ("Responses",),
    "data.parameters": ("Parameters",),
    "reading.parameters.read": ("read_parameters",),
    "reading.read": ("read_responses",),
    "analyses.anchored.result": ("AnchoredResult", "fit_anchored"),
    "analyses.anchored.pooling": ("pool",),
    "analyses.diagnosis.result": ("Diagnosis", "diagnose"),
    "analyses.pairs": ("PairsResult", "analyze_pairs"),
    "analyses.bootstrap.result": ("BootstrapResult", "bootstrap"),
    "analyses.analyze.result": ("Result", "analyze"),
    "analyses.link.result": ("Linking", "link"),
    "analyses.loading": ("load",),
    "analyses.review.result": ("Review", "review"),
    "analyses.rivals.result": ("RivalsResult", "compare_anchors"),
    "analyses.sweep": ("SweepResult", "sweep"),
    "analyses.validation.result": ("ValidationResult", "validate"),
}

if not TYPE_CHECKING:
    # Names load on first use, so that the command's help need not wait for pandas.
    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

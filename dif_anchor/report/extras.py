"""The analyses that need the responses, and that a report shows beside the result if it has them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.analyses.anchored.effects import Effects
from dif_anchor.analyses.bootstrap.resampling import Resampling
from dif_anchor.analyses.diagnosis.item_fit import Checks
from dif_anchor.analyses.rivals.contest import Rivalry
from dif_anchor.method.record import Analysis


class UnderAnchor(NamedTuple):
    """`cluster` is the number of the cluster that has just these items, if there is one."""

    anchoring: Anchoring
    effects: Effects
    cluster: int | None

    @property
    def name(self) -> str:
        return f"cluster {self.cluster}" if self.cluster else "the chosen items"


@dataclass(frozen=True, eq=False)
class Extras:
    sweep: Mapping[tuple[float, float], Analysis] | None = None
    bootstrap: Resampling | None = None
    diagnosis: Checks | None = None
    rivals: Rivalry | None = None
    anchored: Sequence[UnderAnchor] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """Those that the result does not have itself."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """By the name of each missing one, a sentence on why it is missing and how to get it."""

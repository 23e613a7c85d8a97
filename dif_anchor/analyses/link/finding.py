"""The choice between linking all groups at once and linking them along a chain."""

from collections.abc import Collection, Mapping

from dif_anchor.analyses.link.chains.chain import find_along_chain
from dif_anchor.analyses.link.chains.graph import is_chain
from dif_anchor.analyses.link.linker import Linker
from dif_anchor.analyses.link.points import Calibrations
from dif_anchor.analyses.link.record import Findings
from dif_anchor.threads import one_blas_thread


def find(
    calibrations: Calibrations, trust: Collection[str] = (), testlets: Mapping[str, str] | None = None, seed: int = 0
) -> Findings:
    """The sets, and the answer under each assumption. The first group is the reference."""
    with one_blas_thread():
        if is_chain(calibrations.present):
            return find_along_chain(calibrations, trust, testlets or {}, seed)
        linker = Linker.of(calibrations, seed)
        return linker.findings(linker.assumed(trust, testlets or {}), trust)

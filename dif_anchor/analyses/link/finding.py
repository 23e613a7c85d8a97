"""The choice between linking all groups at once and linking them along a chain."""

from collections.abc import Collection, Mapping, Sequence

from dif_anchor.analyses.link.chains.chain import find_along_chain
from dif_anchor.analyses.link.chains.graph import is_chain
from dif_anchor.analyses.link.linker import Linker
from dif_anchor.analyses.link.points import Calibrations
from dif_anchor.analyses.link.record import Findings
from dif_anchor.arrays import Flags
from dif_anchor.data.connectivity import connected_groups, parts_in_words
from dif_anchor.errors import DifAnchorError
from dif_anchor.threads import keep_working_memory, one_blas_thread


def find(
    calibrations: Calibrations, trust: Collection[str] = (), testlets: Mapping[str, str] | None = None, seed: int = 0
) -> Findings:
    """The sets, and the answer under each assumption. The first group is the reference."""
    _require_one_part(calibrations.present, calibrations.groups)
    keep_working_memory()
    with one_blas_thread():
        if is_chain(calibrations.present):
            return find_along_chain(calibrations, trust, testlets or {}, seed)
        linker = Linker.of(calibrations, seed)
        return linker.findings(linker.assumed(trust, testlets or {}), trust)


def _require_one_part(present: Flags, groups: Sequence[str]) -> None:
    if len(parts := connected_groups(present)) > 1:
        raise DifAnchorError(
            f"The groups fall into {len(parts)} parts that share no item with a clearly positive slope "
            f"({parts_in_words(parts, groups)}). Check the items' names and keys, or link each part on its own, with "
            "groups= (--groups)."
        )

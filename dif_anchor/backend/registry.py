"""Finding backends through entry points, and refusing what they cannot do."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from dif_anchor.backend.contract import Backend
from dif_anchor.data.responses import Responses
from dif_anchor.errors import BackendUnavailableError, DifAnchorError
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.families import family_of
from dif_anchor.text import listing, suggestion

ENTRY_POINT_GROUP = "dif_anchor.backends"


@dataclass(frozen=True)
class BackendStatus:
    """`detail` is the version of a usable backend, and the remedy for an unusable one."""

    name: str
    usable: bool
    detail: str


@cache
def _registered() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(entry.name, []).append(entry)
    return found


def get_backend(backend: str | Backend) -> Backend:
    """The backend of that name, or the instance itself."""
    if not isinstance(backend, str):
        # By name alone: reading a property such as `version` may start the estimator.
        if isinstance(backend, type) or not {"name", "version", "capabilities", "prepare"} <= set(dir(backend)):
            raise DifAnchorError(
                f"backend= takes a name, or an object with name, version, capabilities and prepare(), not {backend!r}."
            )
        return backend
    entries = _registered().get(backend)
    if not entries:
        raise DifAnchorError(f"There is no backend {backend!r}. {suggestion(backend, _registered())}")
    if len(entries) > 1:
        owners = listing(entry.dist.name if entry.dist else entry.value for entry in entries)
        raise DifAnchorError(f"The backend name {backend!r} is registered by {owners}. Uninstall one of them.")
    try:
        created: Backend = entries[0].load()()
    except ImportError as error:
        raise BackendUnavailableError(
            f"The backend {backend!r} cannot be imported ({error}). Install what it needs."
        ) from error
    return created


def backend_statuses() -> list[BackendStatus]:
    """Every registered backend, and whether it can run here."""
    statuses = []
    for name in sorted(_registered()):
        try:
            statuses.append(BackendStatus(name, True, get_backend(name).version))
        except DifAnchorError as error:
            statuses.append(BackendStatus(name, False, str(error)))
    return statuses


def require_support(backend: Backend, responses: Responses, model: str) -> None:
    """Refuse a job that needs something the backend does not declare."""
    able, samples = backend.capabilities, responses.samples
    family = family_of(model)
    incomplete = any((sample.answered < len(sample.scores)).any() for sample in samples)
    weighted = any(sample.weights is not None for sample in samples)
    lacking = {
        f"the model {family.item_model!r}": family.item_model not in able.models,
        f"the trait {family.trait!r}": family.trait not in able.traits,
        "missing responses": incomplete and not able.missing_responses,
        "more than two groups": len(samples) > 2 and not able.many_groups,
        "a covariate": responses.covariate is not None and not able.covariate,
        "a curved trend": responses.covariate is not None and responses.covariate.curved and not able.curved,
        "weights": weighted and not able.weights,
    }
    _refuse(backend, lacking)


def require_constraints(backend: Backend, constraints: Constraints) -> None:
    """Refuse kinds of constraint that the backend does not declare, and so would ignore."""
    if constraints.apart or constraints.fixed or constraints.free_reference:
        able = backend.capabilities
        lacking = {
            "items that are tied in only some groups": bool(constraints.apart) and not able.partial_ties,
            "fixed items": bool(constraints.fixed or constraints.free_reference) and not able.fixed_items,
        }
        _refuse(backend, lacking)


def _refuse(backend: Backend, lacking: dict[str, bool]) -> None:
    if any(lacking.values()):
        features = listing(feature for feature, lacks in lacking.items() if lacks)
        raise DifAnchorError(
            f"The backend {backend.name!r} does not support {features}. "
            "Choose another; `dif-anchor backends` lists them."
        )


def gives_errors(backend: Backend, responses: Responses) -> bool:
    """Model-based errors would be wrong for a sample design, so a backend without better ones gives none."""
    return backend.capabilities.covariance and (responses.design_df is None or backend.capabilities.design_errors)

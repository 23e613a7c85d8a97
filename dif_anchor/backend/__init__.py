"""The backend contract: all that an estimator and the two-step method know of each other."""

from dif_anchor.backend.contract import Backend, Capabilities, Fitter, Forerunner, Foresighted, Resumable, SurveyFitter
from dif_anchor.backend.registry import get_backend
from dif_anchor.backend.separate import GroupData, GroupEstimates, SeparateBackend, from_calibrations
from dif_anchor.model.constraints import CONFIGURAL, Constraints, FixedItem
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.fit import Fit

__all__ = [
    "CONFIGURAL",
    "Backend",
    "Capabilities",
    "Constraints",
    "Covariance",
    "Fit",
    "Fitter",
    "FixedItem",
    "Forerunner",
    "Foresighted",
    "GroupData",
    "GroupEstimates",
    "Resumable",
    "SeparateBackend",
    "SurveyFitter",
    "from_calibrations",
    "get_backend",
]

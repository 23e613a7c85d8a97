"""The errors that a user can cause, and the tests of a number that lead to many of them."""

import math
from numbers import Integral, Real
from typing import TypeGuard


class DifAnchorError(Exception):
    """Something is wrong with the data, a setting or the installation; the message says what to do."""


class BackendUnavailableError(DifAnchorError):
    """A backend is registered, but something that it needs is not installed."""


class FitError(DifAnchorError):
    """One model could not be fitted. The message is a clause, such as 'the fit did not converge'."""


class NotFoundError(DifAnchorError, KeyError):
    """A result that is a mapping has no such key."""

    __str__ = Exception.__str__


class KeywordError(DifAnchorError, TypeError):
    """A call was given a keyword that it does not have."""


def is_number(value: object, least: float = -math.inf, most: float = math.inf) -> TypeGuard[float]:
    """Finite, with both bounds included. True and False are not numbers."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    number = int(value) if isinstance(value, Integral) else float(value)
    return least <= number <= most and abs(number) < math.inf


def is_whole(value: object, least: float, most: float = math.inf) -> TypeGuard[float]:
    """Also 3.0, since that is how R's 3 arrives through reticulate. So take `int` of it."""
    return is_number(value, least, most) and value == int(value)

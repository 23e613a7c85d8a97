"""The errors that a user can cause."""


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

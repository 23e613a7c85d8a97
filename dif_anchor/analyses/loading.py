"""`load`, which opens a saved result of any kind."""

from typing import Any

from dif_anchor.analyses.analyze.result import Result
from dif_anchor.analyses.anchored.result import AnchoredResult
from dif_anchor.analyses.base import BaseResult
from dif_anchor.analyses.bootstrap.result import BootstrapResult
from dif_anchor.analyses.diagnosis.result import Diagnosis
from dif_anchor.analyses.link.result import Linking
from dif_anchor.analyses.pairs import PairsResult
from dif_anchor.analyses.review.result import Review
from dif_anchor.analyses.rivals.result import RivalsResult
from dif_anchor.analyses.sweep import SweepResult
from dif_anchor.analyses.validation.result import ValidationResult
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike, as_path
from dif_anchor.progress import working_on
from dif_anchor.saved.format import decode, refusing_damage

RESULTS: tuple[type[BaseResult], ...] = (
    Result,
    AnchoredResult,
    BootstrapResult,
    Diagnosis,
    Linking,
    PairsResult,
    Review,
    RivalsResult,
    SweepResult,
    ValidationResult,
)


@working_on("Loading")
def load(path: PathLike) -> Any:
    """Open what any result's `save` wrote, in this release or an earlier one. Returns a result of that kind."""
    try:
        text = as_path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DifAnchorError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise DifAnchorError(f"{path} is not UTF-8 text. Give a file that save() or --save wrote.") from error
    with refusing_damage(str(path)):
        kind, contents = decode(text, str(path))
    # From here on, a refusal such as that of an unknown model is the file's fault too.
    with refusing_damage(str(path), DifAnchorError):
        result = next(each for each in RESULTS if each.kind == kind)._from_contents(contents)
        # Parts that do not fit together fail here, and not when the user asks for a table.
        result._views()
    return result

"""Finding R and rpy2 without starting either, and saying how to get what is missing."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from dif_anchor.errors import BackendUnavailableError

_ALL_AT_ONCE = "With conda, `conda install -c conda-forge r-mirt rpy2` brings R, mirt and rpy2."
_NO_R = "R was not found: install it and put it on PATH, or set R_HOME to the folder that `R RHOME` prints."
_NO_RPY2 = "rpy2 is not installed: run `pip install rpy2`."
# mirt's NEWS for 1.42: patterns of missing responses had biased the estimates of the groups' means and variances.
_OLDEST_MIRT = (1, 42)
# From 3.6.6 on, rpy2-rinterface calls R_getVar, which R's library has had since 4.5.
_OLDEST_R_FOR_RPY2 = (4, 5)


def unavailable(*reasons: str) -> BackendUnavailableError:
    return BackendUnavailableError(" ".join(["The mirt backend cannot run.", *reasons, _ALL_AT_ONCE]))


def require_r_and_rpy2() -> None:
    """Raise unless both are installed. Points R_HOME at the R that belongs to this Python, if there is one."""
    if not os.environ.get("R_HOME") and (home := _environments_r()):
        os.environ["R_HOME"] = home
    reasons = [_trouble_with_r(), None if find_spec("rpy2") else _NO_RPY2]
    if any(reasons):
        raise unavailable(*filter(None, reasons))


def require_sound_mirt(version: str) -> None:
    if _release(version) < _OLDEST_MIRT:
        raise unavailable(
            f"mirt {version} is too old: before 1.42, missing responses bias the groups' means and variances. "
            'Run install.packages("mirt") in R.'
        )


def failed_start(cause: str) -> BackendUnavailableError:
    """What to do when rpy2 could not start R."""
    version = _r_version()
    if version and _release(version) < _OLDEST_R_FOR_RPY2:
        return unavailable(
            f"rpy2 could not start R {version} ({cause}). Recent versions of rpy2 need R 4.5: update R, "
            'or run `pip install "rpy2<3.6.6" "rpy2-rinterface<3.6.6"`.'
        )
    return unavailable(
        f"rpy2 could not start R ({cause}): reinstall rpy2 for this R. `python -m rpy2.situation` shows what it finds."
    )


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _r_version() -> str | None:
    """Read from the files of the R that rpy2 would start."""
    try:
        from rpy2.situation import get_r_home

        description = Path(get_r_home() or "", "library", "base", "DESCRIPTION").read_text(encoding="utf-8")
    except (ImportError, OSError):
        return None
    found = re.search(r"^Version: (\S+)", description, re.MULTILINE)
    return found[1] if found else None


def _environments_r() -> str | None:
    """A conda environment's R is not on PATH unless the environment is activated."""
    for prefix in map(Path, (sys.prefix, sys.base_prefix)):
        if (prefix / "conda-meta").is_dir() and (r := shutil.which("R", path=prefix / "lib" / "R" / "bin")):
            # R prints a warning on standard output unless R_HOME is spelt as R itself spells it.
            return subprocess.run([r, "RHOME"], capture_output=True, text=True).stdout.strip()
    return None


def _is_r_home(folder: Path) -> bool:
    return (folder / "library" / "base").is_dir()


def _trouble_with_r() -> str | None:
    if home := os.environ.get("R_HOME"):
        return None if _is_r_home(Path(home)) else f"R was not found in R_HOME ({home}): correct or unset it."
    # On Windows, rpy2 also looks in the registry.
    return None if shutil.which("R") or os.name == "nt" else _NO_R

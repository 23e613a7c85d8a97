"""Set up an environment, then run every check:  python tests/run.py [arguments for pytest]

Needs only Python. With micromamba, mamba or conda the environment has R; without, the R tests are left out.
The report is tested in Chromium or Chrome if that and chromedriver are on PATH. Under CI, nothing may be left out.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WITH_R, PLAIN = ROOT / ".venv-r", ROOT / ".venv-plain"
MANAGERS = ("micromamba", "mamba", "conda")
CHECKS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))
LEFT_OUT = "the tests that need R (the mirt backend, the R reference, FIMS and PIRLS)"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
NO_BROWSER = (
    "the tests of the report in a browser, because Chromium (or Chrome) and chromedriver are not both on PATH. "
    "On Debian, install chromium and chromium-driver"
)
NO_FIREFOX = (
    "the tests of the report in Firefox, because firefox and geckodriver are not both on PATH. "
    "On Debian, install firefox-esr; environment.yml has geckodriver"
)
WINDOWS = os.name == "nt"


def under_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def find_browser() -> "tuple[str, str] | None":
    """The browser and its driver."""
    browser, driver = next(filter(None, map(shutil.which, BROWSERS)), None), shutil.which("chromedriver")
    return (browser, driver) if browser and driver else None


def find_firefox() -> "str | None":
    return shutil.which("firefox-esr") or shutil.which("firefox")


def run(*command: object, variables: "dict[str, str] | None" = None) -> bool:
    words = [str(word) for word in command]
    print("$", *words, flush=True)
    return subprocess.run(words, cwd=ROOT, env=variables).returncode == 0


def activated(prefix: Path) -> "dict[str, str]":
    """The variables under which the environment's programs come first, and no other R interferes."""
    folders = [prefix, prefix / "Scripts", prefix / "Library" / "bin"] if WINDOWS else [prefix / "bin"]
    variables = dict(os.environ, PATH=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))
    for name in ("R_HOME", "R_LIBS", "R_LIBS_SITE", "PYTHONHOME"):
        variables.pop(name, None)
    return {"OPENBLAS_NUM_THREADS": "1", **variables, "R_LIBS_USER": str(prefix / "lib" / "R" / "library")}


def run_in(prefix: Path, program: str, *arguments: str) -> bool:
    variables = activated(prefix)
    return run(shutil.which(program, path=variables["PATH"]) or program, *arguments, variables=variables)


class Stamp:
    """Marks a step as done for as long as the file that defines it stays the same, and in the same place."""

    def __init__(self, prefix: Path, source: str) -> None:
        self._file = prefix / f".built-from-{source}"
        self._digest = hashlib.sha256(os.fsencode(ROOT) + (ROOT / source).read_bytes()).hexdigest()

    def is_current(self) -> bool:
        return self._file.exists() and self._file.read_text() == self._digest

    def renew(self) -> None:
        self._file.write_text(self._digest)


def make_r_environment() -> "str | None":
    """Returns why there is none, if so."""
    stamp = Stamp(WITH_R, "environment.yml")
    if stamp.is_current():
        return None
    manager = next(filter(None, map(shutil.which, MANAGERS)), None)
    if manager is None:
        return "none of micromamba, mamba and conda is on PATH"
    shutil.rmtree(WITH_R, ignore_errors=True)
    if not run(manager, "env", "create", "--yes", "--quiet", "--prefix", WITH_R, "--file", "environment.yml"):
        return f"{Path(manager).name} could not create the environment of environment.yml"
    stamp.renew()
    return None


def install(prefix: Path) -> None:
    stamp = Stamp(prefix, "pyproject.toml")
    if stamp.is_current():
        return
    if prefix == PLAIN and not run(sys.executable, "-m", "venv", "--clear", PLAIN):
        sys.exit("Could not create a virtual environment. On Debian and Ubuntu, install python3-venv.")
    if not run_in(prefix, "python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]"):
        sys.exit("Could not install the package. It needs Python 3.11 or later.")
    stamp.renew()


def main(arguments: "list[str]") -> int:
    if under_ci() and not find_browser():
        sys.exit(f"FAILED: CI cannot run {NO_BROWSER}.")
    no_r = make_r_environment()
    if no_r and under_ci():
        sys.exit(f"FAILED: CI must run {LEFT_OUT}, but {no_r}.")
    prefix = PLAIN if no_r else WITH_R
    install(prefix)
    failed = [" ".join(check) for check in CHECKS if not run_in(prefix, *check)]
    if not run_in(prefix, "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments):
        failed.append("pytest")
    if no_r:
        print(f"LEFT OUT: {LEFT_OUT}, because {no_r}.")
    if not find_browser():
        print(f"LEFT OUT: {NO_BROWSER}.")
    if not (find_firefox() and shutil.which("geckodriver", path=activated(prefix)["PATH"])):
        print(f"LEFT OUT: {NO_FIREFOX}.")
    print(f"FAILED: {', '.join(failed)}." if failed else "All checks that ran have passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""What the tests that need R share."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from dif_anchor.errors import BackendUnavailableError
from dif_anchor_mirt import create
from tests.run import ROOT, under_ci

R_PACKAGES = ("Ckmeans.1d.dp", "jsonlite", "TAM", "sirt", "survey", "psych", "reticulate", "lavaan")


def require_r():
    """Skip the test if something of the R side is missing; under CI, fail it."""
    if trouble := _trouble():
        if under_ci():
            pytest.fail(f"Under CI the R tests must run. {trouble}", pytrace=False)
        pytest.skip(trouble)


@cache
def _trouble():
    try:
        create()
    except BackendUnavailableError as error:
        return str(error)
    missing = rscript(
        "-e", "cat(Filter(function(p) !nzchar(system.file(package = p)), commandArgs(TRUE)))", *R_PACKAGES
    )
    return f"R lacks these packages: {missing}." if missing else None


def rscript(*arguments):
    """Run the R that rpy2 has started, as a program of its own, and return what it prints."""
    # Left to itself, reticulate would download a Python of its own.
    ours = {"RETICULATE_PYTHON": sys.executable, "RETICULATE_USE_MANAGED_VENV": "no"}
    return _output([Path(os.environ["R_HOME"], "bin", "Rscript"), *arguments], os.environ | ours)


def fresh_python(code, **variables):
    """Run code where R has not started, and return what it prints. A variable that is None is unset."""
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    return _output([sys.executable, "-W", "error", "-c", code], environment)


def _output(command, environment):
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stderr
    return done.stdout

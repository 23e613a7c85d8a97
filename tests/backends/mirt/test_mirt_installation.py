"""Each test starts a Python of its own, since R starts once per process."""

import os
from pathlib import Path

import pytest

from dif_anchor.errors import BackendUnavailableError
from dif_anchor_mirt.installation import require_sound_mirt
from tests import needs_r
from tests.needs_r import fresh_python

CREATE = """
from dif_anchor.backend import get_backend
from dif_anchor.errors import BackendUnavailableError
try:
    print("usable:", get_backend("mirt").version)
except BackendUnavailableError as error:
    print(error)
"""
WITHOUT_RPY2 = "import sys; sys.modules['rpy2'] = None\n"
OUTSIDE_CONDA = "import dif_anchor_mirt, sys; sys.prefix = sys.base_prefix = 'elsewhere'\n"


def test_without_r(tmp_path):
    message = fresh_python(OUTSIDE_CONDA + CREATE, R_HOME=None, PATH=str(tmp_path))
    assert "R was not found: install it" in message
    assert "conda install" in message


def test_r_home_points_to_nothing(tmp_path):
    assert f"R was not found in R_HOME ({tmp_path})" in fresh_python(CREATE, R_HOME=str(tmp_path))


def test_without_rpy2(tmp_path):
    (tmp_path / "library" / "base").mkdir(parents=True)
    message = fresh_python(WITHOUT_RPY2 + CREATE, R_HOME=str(tmp_path))
    assert "pip install rpy2" in message
    assert "R was not found" not in message


@pytest.mark.r
def test_without_mirt():
    # R then finds no package but those that are part of R itself.
    empty_library = """
from rpy2 import rinterface
rinterface.initr()
rinterface.evalr('assign(".lib.loc", tempdir(), envir = environment(.libPaths))')
"""
    message = fresh_python(empty_library + CREATE)
    assert "no package called" in message
    assert 'install.packages("mirt")' in message


@pytest.mark.r
def test_an_r_that_rpy2_cannot_start(tmp_path):
    (tmp_path / "library" / "base").mkdir(parents=True)
    assert "rpy2 could not start R" in fresh_python(CREATE, R_HOME=str(tmp_path))


@pytest.mark.r
@pytest.mark.parametrize(("version", "advice"), [("4.4.3", "need R 4.5"), ("4.10.0", "reinstall rpy2")])
def test_a_symbol_that_r_lacks_is_explained_by_its_version(tmp_path, version, advice):
    (tmp_path / "library" / "base").mkdir(parents=True)
    (tmp_path / "library" / "base" / "DESCRIPTION").write_text(f"Package: base\nVersion: {version}\n")
    # The error that importing rpy2.rinterface raises on R 4.4.3.
    lacking = """
import _cffi_backend, importlib
def start():
    raise _cffi_backend.FFI.error("symbol 'R_getVar' not found in library 'libR.so'")
importlib.import_module("dif_anchor_mirt.session")._start_r = start
"""
    message = fresh_python(lacking + CREATE, R_HOME=str(tmp_path))
    assert "R_getVar" in message
    assert advice in message


@pytest.mark.r
def test_the_list_of_backends_refuses_an_old_mirt(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "DESCRIPTION").write_text("Package: mirt\nVersion: 1.41.8\n")
    (tmp_path / "source" / "NAMESPACE").touch()
    needs_r.rscript(
        "-e",
        "x <- commandArgs(TRUE); install.packages(x[1], x[2], NULL, type = 'source', INSTALL_opts = '--no-test-load')",
        tmp_path / "source",
        tmp_path,
    )
    listing = fresh_python("from dif_anchor.cli import main; main(['backends'])", R_LIBS=str(tmp_path))
    assert " ".join(listing.split()).count("no The mirt backend cannot run. mirt 1.41.8 is too old") == 2


def test_mirts_version_is_compared_by_its_numbers():
    for version in ("1.42", "1.42.1", "1.100", "2.0"):
        require_sound_mirt(version)
    for version in ("1.9", "1.41.8"):
        with pytest.raises(BackendUnavailableError, match="missing responses bias"):
            require_sound_mirt(version)


@pytest.mark.r
def test_an_unactivated_conda_environment_finds_its_own_r(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "R").symlink_to(Path(os.environ["R_HOME"]))
    inside = f"import dif_anchor_mirt, sys; sys.prefix = {str(tmp_path)!r}\n"
    output = fresh_python(inside + CREATE, R_HOME=None, PATH=os.defpath)
    assert output.startswith("usable:")


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_r_fails_under_ci_and_is_skipped_elsewhere(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(needs_r, "_trouble", lambda: "No R.")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="No R") as caught:
        needs_r.require_r()
    assert caught.type is outcome

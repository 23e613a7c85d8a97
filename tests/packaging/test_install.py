"""The package as a new user gets it: in a fresh environment, away from the checkout, without R."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIRST_COMMAND = re.search("^```console\n(.*)", (ROOT / "README.md").read_text(encoding="utf-8"), re.M)[1]

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The README's command is for a POSIX shell.")


def run(*command, cwd, path=None, status=0):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("R_", "PYTHON", "GIT_"))}
    # Compiling every module of every dependency would take longer than all the rest.
    variables |= {"PIP_COMPILE": "0", "PATH": str(path or os.environ["PATH"])}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree, so that changes count before they are committed."""
    folder = tmp_path_factory.mktemp("new") / "clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "site", "dist"))
    shutil.copy(ROOT / ".gitignore", folder)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "--all"], [*author, "commit", "--message", "All"]):
        run("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def demo(clone):
    """What the README's first command prints. The other tests reuse the environment that it makes."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return run("sh", "-c", FIRST_COMMAND, cwd=clone, path=path).stdout


@pytest.fixture(scope="module")
def programs(clone, demo):
    return clone / ".venv" / "bin"


@pytest.fixture(scope="module")
def wheel(clone):
    """`build` makes the sdist, and the wheel from that alone."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=clone)
    assert len(list(clone.glob("dist/*.tar.gz"))) == 1
    return next(clone.glob("dist/*.whl"))


def test_the_first_command_of_the_readme_runs_the_main_job(demo):
    assert re.search(r"^ +1  item01, item02, item03, item04, item05, item06$", demo, re.M)


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(clone, wheel):
    tracked = run("git", "ls-files", "dif_anchor", "backends", cwd=clone).stdout.splitlines()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {name.removeprefix("backends/") for name in tracked}
    assert {".R", ".html", ".css", ".js", ".typed"} <= {Path(name).suffix for name in held}


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_package_runs_the_main_job(source, clone, wheel, programs, csv_file, result):
    folder, package = csv_file.parent, wheel if source == "wheel" else f"git+{clone.as_uri()}"
    run(programs / "pip", "install", "--force-reinstall", "--no-deps", package, cwd=folder)
    report = ("--report", "report.html", "--without", "all") if source == "wheel" else ()
    analysis = "analyze", csv_file.name, "--group", "group", "--items", "item*", *report
    assert run(programs / "dif-anchor", *analysis, cwd=folder, path=programs).stdout.strip() == result.summary()
    assert not report or "<figure>" in (folder / "report.html").read_text(encoding="utf-8")


def test_what_needs_an_extra_says_what_to_install(programs, csv_file):
    def command(*arguments, status=2):
        return run(programs / "dif-anchor", *arguments, cwd=csv_file.parent, path=programs, status=status)

    usable = dict(re.findall(r"^(\S+) +(yes|no) ", command("backends", status=0).stdout, re.M))
    assert usable.items() >= {"native": "yes", "mirt": "no", "girth": "no"}.items()
    for backend, remedy in (("mirt", "rpy2"), ("girth", "pip install")):
        assert remedy in command("analyze", csv_file, "--group", "group", "--backend", backend).stderr
    assert "dask[distributed]" in command("simulate", "--scheduler", "tcp://127.0.0.1:8786").stderr

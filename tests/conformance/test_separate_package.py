"""A stranger's backend, laid out as an installer would leave it, is found through its entry point alone."""

import os
import subprocess
import sys

SOURCE = """
from dif_anchor.backend import Capabilities
from dif_anchor_native import NativeBackend
from types import SimpleNamespace

def create():
    return SimpleNamespace(name="stranger", version="7.1", capabilities=Capabilities(), prepare=NativeBackend().prepare)
"""
USE = """
from dif_anchor.cli import main
from dif_anchor.conformance import check_backend

check_backend("stranger")
main()
"""


def install(site, package, backend):
    (site / f"{package}.py").write_text(SOURCE)
    record = site / f"{package}-7.1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 7.1\n")
    (record / "entry_points.txt").write_text(f"[dif_anchor.backends]\n{backend} = {package}:create\n")


def python(site, *arguments):
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)


def test_it_conforms_and_validates_by_name(tmp_path, csv_file):
    install(tmp_path, "their_irt", "stranger")
    done = python(tmp_path, "-c", USE, "validate", csv_file, "--group", "group", "--backends", "native,stranger")
    assert done.returncode == 0, done.stderr
    assert ["stranger", "7.1"] in [line.split()[:2] for line in done.stdout.splitlines()]


def test_a_name_registered_twice_is_refused(tmp_path, csv_file):
    install(tmp_path, "their_irt", "native")
    done = python(tmp_path, "-m", "dif_anchor", "analyze", csv_file, "--group", "group")
    assert done.returncode == 2
    assert "'native' is registered by their_irt and dif-anchor" in done.stderr

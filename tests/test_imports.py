"""The tests and the benchmarks share code only through the package, such as its simulated data."""

import ast

import pytest

from tests.run import ROOT


def packages_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(("folder", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_tests_and_benchmarks_do_not_import_each_other(folder, other):
    imported = {file: set(packages_imported_by(file)) for file in (ROOT / folder).rglob("*.py")}
    assert any(folder in packages for packages in imported.values())
    assert [file.name for file, packages in imported.items() if other in packages] == []

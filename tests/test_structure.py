"""Rules of the source that the linters do not hold."""

import ast
from collections import Counter

import pytest

from dif_anchor.model.families import FAMILIES
from tests.run import ROOT

MAY_COMPARE_MODEL_NAMES = (
    # Translations to and from other programs, which have their own names for the models.
    "backends/dif_anchor_mirt/",
    "dif_anchor/analyses/anchored/syntax.py",
    "dif_anchor/data/parameters.py",
    "dif_anchor/reading/parameters/",
    # These check the families, so they must not draw on them.
    "dif_anchor/conformance/",
    "dif_anchor/simulation/",
)


@pytest.fixture(scope="module")
def source():
    """The nodes of each file."""
    files = [file for root in ("dif_anchor", "backends") for file in (ROOT / root).rglob("*.py")]
    return {file.relative_to(ROOT).as_posix(): list(ast.walk(ast.parse(file.read_bytes()))) for file in files}


def compares_a_model_name(node):
    return isinstance(node, ast.Compare | ast.MatchValue) and any(
        isinstance(part, ast.Constant) and part.value in FAMILIES for part in ast.walk(node)
    )


def test_no_two_classes_share_a_name(source):
    names = Counter(node.name for nodes in source.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert "Family" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_code_asks_a_family_rather_than_compare_its_name(source):
    comparing = [file for file, nodes in source.items() if any(map(compares_a_model_name, nodes))]
    assert "dif_anchor/conformance/reference.py" in comparing
    assert [file for file in comparing if not file.startswith(MAY_COMPARE_MODEL_NAMES)] == []


def packages_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(("folder", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_tests_and_benchmarks_do_not_import_each_other(folder, other):
    """They share code only through the package, such as its simulated data."""
    imported = {file: set(packages_imported_by(file)) for file in (ROOT / folder).rglob("*.py")}
    assert any(folder in packages for packages in imported.values())
    assert [file.name for file, packages in imported.items() if other in packages] == []

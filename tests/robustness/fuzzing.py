"""Saved results with one part changed, and calls and commands with one odd value."""

import copy
import inspect
import json
import warnings
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main

SAVED = sorted((Path(__file__).parents[1] / "saved" / "format_1").glob("*.json"))
ODD_ENTRIES = (None, True, 0, 1, -1, 7, 0.5, -1e3, 1e9, 1e308, 10**30, np.nan, "", "x", "\ud800", [], [[]], [1], {})
ODD_KEYWORDS = (
    *(None, True, 0, -1, 0.5, np.nan, np.inf, 10**30, 1j, "", "x", "*", "[", b"x", "a\0b", "~nobody-here/x"),
    *([], [None], [[1]], ["x", "x"], {}, {"x": []}, np.zeros((2, 2)), np.array(1.0), object()),
)
ODD_WORDS = ("", " ", ",", "x", "0", "-1", "0.5", "nan", "inf", "1e999", "9" * 400, "[", '"', "=", "a=b=c", "\udcff")
ODD_PATHS = ("~nobody-here/x.png", "x" * 300 + ".png", "no/such/folder.png", ".")
# Results are rebuilt from the other entries.
_FOR_OTHER_PROGRAMS = ("estimates", "invariance", "items")


def spoiled(seed):
    """A saved result, as text, and what was done to it."""
    rng = np.random.default_rng(seed)
    document = json.loads(SAVED[seed % len(SAVED)].read_text())
    keys = [key for key in document if key not in _FOR_OTHER_PROGRAMS] + ["data", "fits"] * 4
    parent, path = document, [str(rng.choice(keys))]
    while isinstance(child := parent[path[-1]], dict | list) and child and rng.random() < 0.9:
        parent = child
        path.append(list(child)[rng.integers(len(child))] if isinstance(child, dict) else int(rng.integers(len(child))))
    action = rng.integers(-4, len(ODD_ENTRIES))
    if action >= 0:
        parent[path[-1]] = ODD_ENTRIES[action]
    elif action < -2 or isinstance(parent, dict):
        del parent[path[-1]]
    else:
        parent.append(copy.deepcopy(child))
    return json.dumps(document), f"{path} {ODD_ENTRIES[action] if action >= 0 else 'removed or repeated'!a}"


def use_saved(text, folder, draw):
    """Whether it loaded. If so, it must do all that a result does."""
    (folder / "spoiled.json").write_text(text)
    with warnings.catch_warnings(action="error"):
        try:
            result = da.load(folder / "spoiled.json")
        except da.DifAnchorError:
            return False
        assert str(result.summary())
        result.save(folder / "again.json")
        for table in ("parameters", "relative_dif", "margins", "cluster_tests", "audit", "persons"):
            assert getattr(result, table) is not None
        with suppress(da.DifAnchorError):
            result.average()
        if draw:
            result.report(folder / "report.html")
    return True


def odd_calls(frame):
    """Every keyword of the public calls with every odd value: a name, and the call."""
    responses = da.read_responses(frame, "group")
    result, items = da.analyze(responses), responses.items[:2]
    calls = (
        (da.read_responses, {"source": frame, "group": "group"}),
        (da.analyze, {"responses": responses}),
        (da.analyze_pairs, {"responses": responses}),
        (da.sweep, {"responses": responses, "slope_thresholds": [0.5], "intercept_thresholds": [0.5]}),
        (da.fit_anchored, {"responses": responses, "anchor": items}),
        (da.bootstrap, {"responses": responses, "n_resamples": 2, "progress": False}),
        (da.diagnose, {"responses": responses}),
        (da.compare_anchors, {"responses": responses, "methods": ["all_items"]}),
        (da.load, {}),
        (result.save, {}),
        (result.average, {}),
        (da.fit_anchored(responses, items).scores, {"responses": responses}),
    )
    for call, usual in calls:
        names = [
            name
            for name in inspect.signature(call).parameters
            if name not in ("settings", "progress", "scheduler", "n_jobs")
        ]
        for name, value in ((name, value) for name in names for value in ODD_KEYWORDS):
            yield f"{call.__name__}({name}={value!r:.20})", lambda call=call, given=usual | {name: value}: call(**given)


def odd_commands(data):
    """Every option that takes a value with every odd word, but for those that start processes or open connections."""
    reading = [str(data), "--group", "group"]
    small = ["--replications=1", "--a=0.2", "--b=0.5", "--c=1", "--d-slope=1", "--d-intercept=1", "--persons=200"]
    small += ["--slope-thresholds=0.5", "--intercept-thresholds=0.5", "--no-figures", "--jobs=1"]
    usual = {
        "analyze": reading,
        "sweep": reading,
        "anchor": [*reading, "--anchor=item01"],
        "bootstrap": [*reading, "--resamples=2"],
        "diagnose": reading,
        "compare": [*reading, "--methods=all_items"],
        "simulate": small,
    }
    tried = {"scheduler", "n_jobs"}
    for name, words in usual.items():
        for option in main.commands[name].params:
            writes = option.name in ("out", "plot", "save", "report")
            if not option.opts[0].startswith("-") or option.is_flag or (option.name in tried and not writes):
                continue
            tried.add(option.name)
            for word in ODD_PATHS[:2] if option.name == "out" else ODD_PATHS if writes else ODD_WORDS:
                yield [name, *words, f"{option.opts[0]}={word}"]


def run_command(words):
    """Its status, which must be that of success or of a user's mistake."""
    with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="error"):
        status = CliRunner().invoke(main, words, catch_exceptions=False).exit_code
    assert status in (0, 2)
    return status

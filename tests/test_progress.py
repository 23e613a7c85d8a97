"""Progress goes to standard error, and only once work has lasted."""

import io
import queue
import sys
import time

import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor import progress
from dif_anchor.cli import main
from dif_anchor.progress import DELAY_VARIABLE, as_one_wait, muted, tracked, working_on


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setenv(DELAY_VARIABLE, "0")
    monkeypatch.setattr(progress, "_LOG_SECONDS", -1)


def test_work_that_ends_before_the_delay_is_silent(responses, monkeypatch, capsys):
    monkeypatch.setenv(DELAY_VARIABLE, "3600")
    da.analyze(responses).summary()
    assert capsys.readouterr() == ("", "")


def test_a_step_that_never_reports_is_shown_while_it_lasts(monkeypatch):
    written = queue.Queue()

    class Log(io.StringIO):
        def write(self, text):
            written.put(text)

    monkeypatch.setattr(sys, "stderr", Log())
    monkeypatch.setenv(DELAY_VARIABLE, "0.01")
    with working_on("Reading"):
        assert written.get(timeout=120).endswith("] Reading")


@pytest.mark.usefixtures("every_step")
def test_each_kind_of_work_names_its_steps(csv_file, tmp_path, capsys):
    responses = da.read_responses(csv_file, "group")
    da.analyze(responses)
    da.link(responses)
    fitted = da.fit_anchored(responses, responses.items[:3])
    fitted.plausible_values(responses, 2)
    fitted.report(tmp_path / "report.html")
    printed, shown = capsys.readouterr()
    assert not printed
    for step in ("Reading", "Analysing: Calibrating: 0 of 2 groups", "clusters", "Linking", "plausible", "report"):
        assert step in shown


@pytest.mark.usefixtures("every_step")
def test_the_command_prints_the_same_with_and_without_progress(csv_file, monkeypatch):
    command = ["analyze", str(csv_file), "--group", "group", "--json"]
    shown = CliRunner().invoke(main, command)
    monkeypatch.setenv(DELAY_VARIABLE, "inf")
    silent = CliRunner().invoke(main, command)
    assert shown.stdout == silent.stdout
    assert "Calibrating" in shown.stderr
    assert "Calibrating" not in silent.stderr


@pytest.mark.usefixtures("every_step")
def test_a_loop_is_counted_and_leaves_nothing_behind_when_it_fails(capsys):
    def fail():
        for divisor in tracked([1, 0, 1], "things"):
            with working_on("Dividing"):
                _ = 1 / divisor

    with pytest.raises(ZeroDivisionError), working_on("First"):
        fail()
    assert "First: 1 of 3 things, time left" in capsys.readouterr().err
    with working_on("Second"):
        assert capsys.readouterr().err.endswith("] Second\n")


@pytest.mark.usefixtures("every_step")
def test_a_terminal_gets_one_line_that_is_wiped(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    with working_on("[bold]Reading"):
        print("result")
    printed, shown = capsys.readouterr()
    assert printed == "result\n"
    assert "[bold]Reading" in shown
    assert shown.endswith("\x1b[2K")


@pytest.mark.parametrize("terminal", [False, True])
def test_at_a_terminal_the_jobs_of_a_command_share_one_delay(terminal, monkeypatch, capsys):
    monkeypatch.setenv(DELAY_VARIABLE, "3600")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    clock = time.monotonic
    with as_one_wait():
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
        with working_on("Reading"):
            pass
    assert ("[1:00:00] Reading" in capsys.readouterr().err) == terminal


@pytest.mark.usefixtures("every_step")
def test_muted_work_and_a_closed_stream_show_nothing(monkeypatch, capsys):
    with muted(), working_on("Reading"):
        pass
    closed = io.StringIO()
    closed.close()
    for stream in (closed, None):
        monkeypatch.setattr(sys, "stderr", stream)
        with working_on("Reading"):
            pass
    assert capsys.readouterr() == ("", "")


def test_a_delay_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv(DELAY_VARIABLE, "soon")
    with pytest.raises(da.DifAnchorError, match="number of seconds"), working_on("Reading"):
        pass

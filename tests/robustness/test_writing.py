import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from dif_anchor.cli import main

if sys.platform == "win32":
    pytest.skip("needs POSIX signals and limits", allow_module_level=True)

import os
import subprocess
import time

import dif_anchor as da
from dif_anchor.files import write_folder
from tests.robustness.writing import READING, WRITERS, fill_disk, interrupt, start


@pytest.mark.parametrize("command", ["anchor", "diagnose"])
def test_a_full_disk_changes_nothing(csv_file, command):
    fill_disk(WRITERS[command], csv_file.with_name("work"))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_command_changes_nothing(csv_file, stop):
    assert interrupt(WRITERS["out"], csv_file.with_name("work"), stop)


@pytest.mark.parametrize("place", ["compiled code", "a finalizer"])
def test_a_signal_ends_the_command_wherever_it_falls(csv_file, monkeypatch, place):
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def analyze(*_, **__):
        if place == "a finalizer":
            Doomed()
            for _ in range(500):
                time.sleep(0.01)
            return
        try:
            signal.raise_signal(signal.SIGTERM)
        except SystemExit as error:
            raise TypeError("incompatible function arguments") from error

    monkeypatch.setattr("dif_anchor.analyze", analyze, raising=False)
    outcome = CliRunner().invoke(main, ["analyze", str(csv_file), "--group=group"])
    assert (outcome.exit_code, outcome.stderr) == (143, "")


def test_a_folder_is_whole_if_a_signal_comes_while_its_files_take_their_places(tmp_path, monkeypatch):
    def replace_once(draft, target):
        monkeypatch.undo()
        draft.replace(target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_once)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "new", dict.fromkeys("abc", Path.touch))
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["a", "b", "c"]


def test_closed_pipes_cost_no_file(csv_file):
    reader, writer = os.pipe()
    os.close(reader)
    words, folder = [*WRITERS["bootstrap"], "--save=saved.json"], csv_file.with_name("work")
    with start(words, folder, stdout=writer, stderr=writer) as run:
        os.close(writer)
    assert run.returncode == 0
    assert da.load(folder / "saved.json").summary() == da.load(folder / "new" / "bootstrap.json").summary()


@pytest.mark.parametrize("words", [["analyze"], ["sweep", "--json"], ["diagnose"], ["anchor", "--anchor=item01"]])
def test_letters_that_the_output_cannot_encode_cost_nothing(frame, csv_file, tmp_path, words):
    frame.replace({"B": "日本"}).to_csv(csv_file, index=False)
    saved = tmp_path / "saved.json"
    outcome = CliRunner(charset="latin-1").invoke(main, [*words, str(csv_file), "--group=group", f"--save={saved}"])
    assert outcome.exit_code == 0
    assert r"\u65e5\u672c" in outcome.stdout
    assert "日本" in da.load(saved).summary()


@pytest.mark.parametrize("command", ["analyze", "sweep", "anchor", "bootstrap", "diagnose", "compare", "validate"])
@pytest.mark.parametrize("option", ["--save", "--report"])
def test_targets_are_checked_before_even_the_data_is_read(command, option):
    needed = ["--anchor=item01"] if command == "anchor" else []
    outcome = CliRunner().invoke(main, [command, "absent.csv", "--group=group", option, "absent/x.html", *needed])
    assert outcome.exit_code == 2
    assert "its folder does not exist" in outcome.stderr


def test_workers_end_with_a_parent_that_is_killed():
    program = (
        "import time\nfrom dif_anchor.parallel import Workers\n"
        "with Workers(2).map(time.sleep, [0, 60, 60]) as answers:\n"
        "    for _ in answers: print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        parent.kill()
        # The workers share this pipe, so it closes only when the last of them has ended.
        assert parent.communicate(timeout=20)[0] == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_redirected_to_a_full_disk_is_an_error(csv_file):
    with Path("/dev/full").open("w") as full, start(["analyze", *READING], csv_file.with_name("w"), stdout=full) as run:
        message = run.stderr.read()
    assert (run.returncode, message) == (
        2,
        "Error: Cannot write the output: No space left on device. It is incomplete.\n",
    )


def test_running_out_of_memory_is_explained(csv_file, monkeypatch):
    monkeypatch.setattr("dif_anchor.analyze", lambda *_, **__: bytes(2**62), raising=False)
    outcome = CliRunner().invoke(main, ["analyze", str(csv_file), "--group=group"])
    assert outcome.exit_code == 2
    assert "memory ran out" in outcome.stderr

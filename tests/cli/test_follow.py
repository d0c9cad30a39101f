"""`estimate` on standard input, and `--follow`, which prints each stretch as it ends."""

import csv
import io
import json
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import COMMAND, RATE, read_csv, talk_in_room

WALK = np.concatenate([talk_in_room(0.3, 20), talk_in_room(1.5, 26)])
needs_stdin = pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")


@pytest.fixture
def walk(cli):
    soundfile.write("walk.wav", WALK, RATE)
    return "walk.wav"


@needs_stdin
def test_each_line_comes_while_the_pipe_is_open_and_says_what_the_files_timeline_says(cli, walk):
    expected, sound = json.loads(cli("estimate", walk, "--timeline", "--json").out), Path(walk).read_bytes()
    command = [*COMMAND, "estimate", "/dev/stdin", "--follow", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (guard := threading.Timer(120, process.kill)).start()
        lines, sent = [], 0
        # A stretch waits only for the window of 4 s that reaches over its end.
        for heard_s in (13, 21, 33, 41):
            process.stdin.write(sound[sent : (sent := 2 * RATE * heard_s)])
            process.stdin.flush()
            lines.append(process.stdout.readline())
        process.stdin.write(sound[sent:])
        process.stdin.close()
        *stretches, whole = map(json.loads, [*lines, *process.stdout])
        guard.cancel()
    for stretch, of_file in zip([*stretches, whole], [*expected["timeline"], expected], strict=True):
        assert (stretch["file"], stretch.get("end_s")) == ("/dev/stdin", of_file.get("end_s"))
        assert stretch["speech_share"] == pytest.approx(of_file["speech_share"], rel=2e-3)
        assert stretch["rt60_s"] == pytest.approx(of_file["rt60_s"], rel=2e-3)
    assert "timeline" not in whole


@needs_stdin
def test_a_reader_that_has_had_enough_is_no_fault_of_the_recording(walk):
    command = [*COMMAND, "estimate", walk, "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@needs_stdin
def test_ctrl_c_stops_a_batch_that_waits_on_a_pipe(walk):
    command = [*COMMAND, "estimate", "/dev/stdin", walk, "--jobs", "2"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A job in the background ignores it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=heeding) as process:
        process.stdin.write(Path(walk).read_bytes()[:400_000])
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


@needs_stdin
def test_resume_does_not_take_new_sound_on_standard_input_for_the_last(walk):
    command = [*COMMAND, "estimate", "/dev/stdin", "--csv", "rooms.csv", "--resume"]
    for seconds in (2, 3):
        subprocess.run(command, input=Path(walk).read_bytes()[: 44 + 2 * RATE * seconds], check=True)
    assert [row["end_s"] for row in read_csv(Path("rooms.csv"))] == ["2.0", "3.0"]


def test_a_file_is_followed_as_text_and_as_csv(cli, walk):
    lines = cli("estimate", walk, "--follow", "--step", 20).out.splitlines()
    assert [line[:18] for line in lines[:2]] == ["0:00:00 to 0:00:20", "0:00:20 to 0:00:46"]
    assert float(lines[0].partition("RT60 ")[2].split()[0]) == pytest.approx(0.3, rel=0.15)
    assert lines[2].startswith("walk.wav (46.0 s")
    followed, plain = (cli("estimate", walk, "--csv", each).out for each in ("--follow", "--timeline"))
    whole, *stretches = csv.DictReader(io.StringIO(plain))
    assert list(csv.DictReader(io.StringIO(followed))) == [*stretches, whole]
    assert "redirect" in cli("estimate", walk, "--follow", "--csv", "rooms.csv", check=False).refusal(2)

"""scripts/run_experiments.py. Most tests put a stand-in where `python -m roomacoustics` looks first."""

import runpy
import shutil
import signal
import subprocess
import sys
from subprocess import PIPE, Popen
from types import SimpleNamespace
from unittest import mock

import pytest
from forking import ForkedCommand
from helpers import PROJECT, SMALL

SCRIPT = PROJECT / "scripts/run_experiments.py"
LEAVES_FILES = """
import sys
from pathlib import Path

command, *arguments = sys.argv[1:]
print(command, *arguments)
if "--typo" in arguments:
    sys.exit(2)
if command == "fit":
    folder = next(a.partition("=")[2] for a in arguments if a.startswith("--trainer.default_root_dir"))
    file = Path(folder, "run/checkpoints/last.ckpt")
elif command == "test":
    file = Path(arguments[1], f"run/test_{arguments[-1]}/metrics.json")
else:
    file = Path(arguments[-1], "comparison.html")
file.parent.mkdir(parents=True, exist_ok=True)
file.touch(exist_ok=command == "fit")
"""
NEVER_ENDS = "import os, time; os.write(1, b'run\\n'); time.sleep(20); os.write(1, b'outlived\\n')"


@pytest.fixture
def grid(tmp_path):
    (tmp_path / "roomacoustics.py").write_text(LEAVES_FILES)

    def run(*flags):
        command = [sys.executable, SCRIPT, "--root", ".", "--out", "grid", "--only", "data_sets", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def commands(done):
    assert done.returncode == 0, done.stderr
    return [line.split()[0] for line in done.stdout.splitlines()]


def test_the_experiments_script_runs_a_comparison_once(tmp_path, corpus, monkeypatch):
    started = []

    def start(command, env):
        started.append(command[3])
        return ForkedCommand(command, env)

    monkeypatch.chdir(tmp_path)
    flags = ["--root", str(corpus), "--core_minutes", "0.01", "--only", "data_sets", *SMALL]
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *flags])
    script = runpy.run_path(str(SCRIPT))["main"]
    monkeypatch.setitem(script.__globals__, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": start}))
    monkeypatch.setitem(script.__globals__, "signal", mock.Mock())
    for _ in range(2):
        script()
        assert sorted(started) == ["compare", "fit", "fit", "test", "test"]
    tables = (tmp_path / "runs/experiments/comparisons/data_sets/comparison.md").read_text()
    assert "against cnn_set_1" in tables.replace("\\", "")


def test_an_unfinished_run_resumes_and_a_deleted_one_is_compared_again(grid, tmp_path):
    first = grid("--minutes", "1.5")
    assert commands(first) == ["fit", "test", "fit", "test", "compare"]
    assert (first.stdout.count("max_time=0:00:01:30"), first.stdout.count("--ckpt_path=last")) == (2, 0)
    (tmp_path / "grid/cnn/trained").unlink()
    assert grid("--minutes", "1.5").stdout.count("--ckpt_path=last") == 1
    shutil.rmtree(tmp_path / "grid/cnn")
    assert commands(grid("--minutes", "1.5")) == ["fit", "test", "compare"]


@pytest.mark.parametrize(("budget", "checkpoint"), [(["--core_minutes", "1"], "last"), ([], "best")])
def test_runs_on_a_budget_are_scored_when_all_of_it_is_spent(grid, budget, checkpoint):
    assert grid(*budget).stdout.count(f"--ckpt_path {checkpoint} ") == 2


def test_settings_are_fixed_by_the_first_checkpoint_and_not_by_a_typo(grid):
    assert "must be a positive number" in grid("--minutes", "0").stderr
    assert "unfinished: data_sets" in grid("--typo").stderr
    assert "compare" in commands(grid())
    assert "other settings" in grid("--minutes", "1").stderr


def test_every_comparison_has_its_runs_and_their_configs(grid):
    done = grid("--only", *runpy.run_path(str(SCRIPT))["COMPARISONS"])
    assert commands(done).count("fit") == 20
    configs = {word.removeprefix("--config=") for word in done.stdout.split() if word.startswith("--config=")}
    assert configs <= {path.name for path in (PROJECT / "configs").iterdir()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_runs_and_starts_no_other(tmp_path, number):
    (tmp_path / "roomacoustics.py").write_text(NEVER_ENDS)
    on_two_cores = (
        "import joblib, runpy, signal; joblib.cpu_count = lambda: 2;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # A background job inherits SIG_IGN.
        f"runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    )
    command = [sys.executable, "-c", on_two_cores, "--root", ".", "--core_minutes", "1", "--only", "mfcc"]
    with Popen(command, cwd=tmp_path, stdout=PIPE, stderr=PIPE, text=True) as script:
        assert [script.stdout.readline(), script.stdout.readline()] == ["run\n"] * 2
        script.send_signal(number)
        assert (script.stdout.read(), script.wait()) == ("", 1)
        assert script.stderr.read().startswith("error: stopped")

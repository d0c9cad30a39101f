"""Tables and figures at paths that a user names replace nothing but our own, and finished work survives."""

import os
import signal
import stat
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import soundfile
from helpers import COMMAND, PROJECT, RATE, read_csv, talk_in_room
from matplotlib.figure import Figure
from matplotlib.image import imread

from roomacoustics import estimation
from roomacoustics.cli.plotting import Plotter
from roomacoustics.errors import UserError
from roomacoustics.files import write_text
from roomacoustics.reports.estimate_table import EstimateTable

OLD_NAMES = ["volume_m3", "rt60_s", "c50_db", "c80_db", "drr_db"]
OLD_NAMES += [f"rt60_{band_hz}_s" for band_hz in (125, 250, 500, 1000, 2000, 4000)]
OLD_HEADER = f"file,status,start_s,end_s,{','.join(f'{n},{n}_low,{n}_high' for n in OLD_NAMES)},message"
TABLE_OF_0_3_1 = f"\ufeff{OLD_HEADER}\r\n'=old.wav,ok,,6.0,{'1.5,' * 33}\r\n'=old.wav,ok,0.0,6.0,{'2.5,' * 33}\r\n"


@pytest.fixture
def takes(tmp_path):
    for name, rt60_s in (("a.wav", 0.4), ("b.wav", 1.2)):
        soundfile.write(tmp_path / name, talk_in_room(rt60_s, 2), RATE)
    return ["a.wav", "b.wav"]


def row(file, status="ok", end_s=6.0, **cells):
    return {"file": file, "status": status, "start_s": None, "end_s": end_s, "message": None, **cells}


def test_a_run_that_did_less_leaves_the_table_as_it_was(cli, takes):
    cli("estimate", *takes, "--timeline", "--csv", "rooms.csv")
    finished = Path("rooms.csv").read_bytes()
    Path("b.wav").write_text("no longer audio")
    for paths in (["recordigns"], ["a.wav"], ["b.wav"], ["a.wav", "--channel", 7]):
        assert "Left rooms.csv as it was" in cli("estimate", *paths, "--csv", "rooms.csv", check=False).err
        assert Path("rooms.csv").read_bytes() == finished


def test_a_new_estimate_replaces_its_own_row_and_keeps_the_users_column(cli, takes):
    cli("estimate", *takes, "--csv", "rooms.csv")
    lines = Path("rooms.csv").read_text("utf-8").splitlines()
    notes = ["note", "kitchen", "hall"]
    Path("rooms.csv").write_text("".join(f"{a},{b}\n" for a, b in zip(lines, notes, strict=True)), "utf-8")
    Path("b.wav").replace("a.wav")
    cli("estimate", "a.wav", "--csv", "rooms.csv")
    first, second = read_csv("rooms.csv")
    assert (first["file"], first["note"], second["note"]) == ("a.wav", "kitchen", "hall")
    assert first["rt60_s"] == second["rt60_s"]


def test_a_table_of_0_3_1_keeps_its_rows_and_its_columns_places(cli, takes):
    Path("rooms.csv").write_bytes(TABLE_OF_0_3_1.encode())
    before = read_csv("rooms.csv")
    cli("estimate", "a.wav", "--csv", "rooms.csv")
    cli("estimate", "a.wav", "--csv", "rooms.csv", "--model", PROJECT / "tests/stored/format_1_estimator", check=False)
    *old, bundled, own = read_csv("rooms.csv")
    assert [{column: each[column] for column in before[0]} for each in old] == before
    assert ",".join(bundled).startswith(OLD_HEADER)
    assert (bundled["model"], Path(own["model"]).name) == ("bundled", "format_1_estimator")


def test_models_with_other_columns_and_two_writers_share_a_table(tmp_path):
    first, second = (EstimateTable(tmp_path / "rooms.csv") for _ in range(2))
    first.add([row("a", rt60_s=0.5)])
    second.add([row("b", distance_m=2)])
    first.add([row("c", "missing", None)])
    first.add([row("a", rt60_s=0.7)])
    found = [(each["file"], each["rt60_s"], each["distance_m"]) for each in read_csv(tmp_path / "rooms.csv")]
    assert found == [("a", "0.7", ""), ("b", "", "2"), ("c", "", "")]


@pytest.mark.parametrize(
    "content", [b"file,status\r\n", b"\n\nnotes", b"\xff\xfe\x00", f"{OLD_HEADER}\na.wav,ok{',' * 40}note\n".encode()]
)
def test_a_table_that_is_not_wholly_ours_is_refused(tmp_path, content):
    (tmp_path / "rooms.csv").write_bytes(content)
    with pytest.raises(UserError, match="not a table of estimates"):
        EstimateTable(tmp_path / "rooms.csv")


def test_ctrl_c_keeps_earlier_and_finished_rows(cli, takes, monkeypatch):
    def stop_at_b(recording, *settings, estimate=estimation.estimate_recording):
        if recording.file == "b.wav":
            raise KeyboardInterrupt
        return estimate(recording, *settings)

    monkeypatch.setattr(estimation, "estimate_recording", stop_at_b)
    Path("rooms.csv").write_bytes(TABLE_OF_0_3_1.encode())
    assert cli("estimate", *takes, "--csv", "rooms.csv", check=False).status == 130
    assert [each["file"] for each in read_csv("rooms.csv")] == ["'=old.wav", "'=old.wav", "a.wav"]


def test_every_printed_row_survives_a_kill(tmp_path, takes):
    names = [f"{number:03}.wav" for number in range(500)]
    for name in names:
        os.link(tmp_path / "a.wav", tmp_path / name)
    command = [*COMMAND, "estimate", *names, "--json", "--csv", "rooms.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        printed = [process.stdout.readline() for _ in range(3)]
        process.kill()
        printed += process.stdout.readlines()
    assert process.returncode == -signal.SIGKILL
    rows = read_csv(tmp_path / "rooms.csv")
    assert [(each["file"], each["model"]) for each in rows[: len(printed)]] == [
        (name, "bundled") for name in names[: len(printed)]
    ]


def test_a_replaced_file_keeps_its_mode_and_a_link_stays_a_link(tmp_path):
    target, link = tmp_path / "private.csv", tmp_path / "link.csv"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target.name)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "new", 0o640)
    assert sorted(tmp_path.iterdir()) == [link, target]
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a regular file"):
        write_text(tmp_path / "pipe", "new")


@pytest.mark.parametrize("name", ["thesis.pdf", "hall.JPG", "notes.txt"])
def test_no_command_plots_over_a_users_file(cli, takes, corpus, name):
    Path(name).write_bytes(b"%PDF mine")
    for command in (["estimate", "--plot", name, *takes], ["measure", "a.wav", "--plot", name]):
        assert "so it is kept" in cli(*command, check=False).refusal()
    assert cli("data", "check", corpus, "--plot", name, check=False).status
    assert Path(name).read_bytes() == b"%PDF mine"


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".svg", ".pdf"])
def test_our_own_figure_is_replaced_until_the_user_edits_it(tmp_path, suffix):
    path = tmp_path / f"figure{suffix}"
    for inches in (1, 2):
        Plotter(path).save(Figure((inches, 1), dpi=50), "a", "decay")
    assert list(tmp_path.iterdir()) == [path]
    if suffix == ".svg":
        assert ElementTree.parse(path).getroot().get("width") == "144pt"
    elif suffix == ".pdf":
        assert b"[ 0 0 144 72 ]" in path.read_bytes()
    else:
        assert imread(path).shape[:2] == (50, 100)
    path.write_bytes(path.read_bytes()[:50] + b"edit" + path.read_bytes()[50:])
    with pytest.raises(UserError, match="so it is kept"):
        Plotter(path)


def test_a_figure_in_a_folder_steps_aside_for_a_users_file_of_its_name(tmp_path):
    (tmp_path / "a-decay.png").write_text("mine")
    for _ in range(2):
        Plotter(tmp_path).save(Figure((1, 1)), "a", "decay")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-decay-2.png", "a-decay.png"]
    assert (tmp_path / "a-decay.png").read_text() == "mine"

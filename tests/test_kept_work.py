"""Tables and figures at paths that a user names replace nothing but our own, and finished work survives."""

import csv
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
from roomacoustics.cli.options import OptionParser
from roomacoustics.cli.plotting import Plotter, add_plot_option, settle_plot_option
from roomacoustics.corpora.table import append_rows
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


def test_a_row_belongs_to_a_file_and_a_model_however_they_were_typed(tmp_path, monkeypatch):
    for folder, rt60_s in (("d1", 0.5), ("d2", 0.7)):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        EstimateTable(Path("../all.csv")).add([row("talk.flac", rt60_s=rt60_s, model="bundled")])
        EstimateTable(Path("../all.csv")).add([row("../ a.wav", rt60_s=rt60_s, model="own")])
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("d1")
    for typed in (str(tmp_path / "d1/talk.flac"), "link/talk.flac", "d2/../d1/talk.flac", "a.wav"):
        EstimateTable(Path("all.csv")).add([row(typed, rt60_s=0.6, model="bundled")])
    assert [(each["file"], each["model"], each["rt60_s"]) for each in read_csv("all.csv")] == [
        ("d1/talk.flac", "bundled", "0.6"),
        ("./ a.wav", "d1/own", "0.5"),
        ("d2/talk.flac", "bundled", "0.7"),
        ("./ a.wav", "d2/own", "0.7"),
        ("a.wav", "bundled", "0.6"),
    ]


@pytest.mark.parametrize(
    ("delimiter", "mark", "encoding"),
    [(",", ".", "utf-8"), (";", ",", "cp1252"), (";", ".", "utf-8"), ("\t", ",", "utf-16")],
)
def test_a_table_that_was_edited_in_a_spreadsheet_loses_nothing(tmp_path, monkeypatch, delimiter, mark, encoding):
    def add(*rows):
        EstimateTable(Path("rooms.csv")).add(rows)
        with Path("rooms.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=delimiter))

    def records(*lines):
        return [[cell if "wav" in cell else cell.replace(".", mark) for cell in line.split("|")] for line in lines]

    monkeypatch.chdir(tmp_path)
    saved = records(
        "Rooms",
        "note|file|status|start_s|end_s|message|rt60_s|||note",
        "door shut|Büro.wav|ok|0.00E+00|15||0.4|||",
        "=SUM(G3:G4)|Büro.wav|ok||15||0.51|||-x",
        "|||||||||",
        "mean||||||=AVERAGE(G3:G4)|||",
    )
    with Path("rooms.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(saved)
    saved += records("|'=b.wav|ok||6.0||1.25|||")
    assert add(row("=b.wav", rt60_s=1.25)) == saved
    whole = row("Büro.wav", end_s=15.0, rt60_s=0.5123)
    saved[2:4] = *records("=SUM(G3:G4)|Büro.wav|ok||15||0.5123|||-x"), saved[2]
    assert add(whole) == saved
    saved[3:4] = records("door shut|Büro.wav|ok|0.00E+00|15||0.45|||")
    assert add(whole, whole | {"start_s": 0.0, "rt60_s": 0.45}) == saved
    assert [record[1] for record in add(whole | {"rt60_s": 0.6})[2:]] == ["Büro.wav", "", "", "'=b.wav"]


def test_rows_added_to_a_manifest_are_escaped_and_its_own_formulas_are_not(tmp_path):
    (tmp_path / "a.csv").write_text("path,size\na.wav,=3*4\n")
    append_rows(tmp_path / "a.csv", ["path"], [{"path": "=b.wav"}])
    assert (tmp_path / "a.csv").read_text() == "path,size\na.wav,=3*4\n'=b.wav,\n"


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [("--paired a.wav --plot in", ["a.wav"]), ("a.wav --pl=in", ["a.wav"]), ("--plo in a.wav", ["in", "a.wav"])],
)
def test_a_folder_after_plot_is_an_input_unless_another_came_before(tmp_path, monkeypatch, arguments, paths):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/b.wav").touch()
    parser = OptionParser()
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--paired", action="store_true")
    add_plot_option(parser, "")
    settle_plot_option(parser, options := parser.parse_with_paths(arguments.split()), arguments.split())
    assert options.paths == list(map(Path, paths))


def test_models_with_other_columns_and_two_writers_share_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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

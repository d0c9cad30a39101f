"""The tables of `estimate --csv` and `measure --csv` gain the rows that they lack, and never lose or move a cell."""

import csv
import functools
import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import PROJECT, RATE, decaying_noise, read_csv, talk_in_room

from roomacoustics import Estimate, Interval, estimation
from roomacoustics.errors import UserError
from roomacoustics.inference.shipped import BUNDLED
from roomacoustics.reports import result_table
from roomacoustics.reports.estimates.table import EstimateRows, open_estimate_table

STORED = PROJECT / "tests/stored"
TABLE = Path("rooms.csv")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def estimated(cli, monkeypatch):
    """Run `estimate` on the table, and return the files that it heard."""
    files, estimate_recording = [], estimation.estimate_recording
    monkeypatch.setattr(estimation, "estimate_recording", lambda *a: files.append(a[0].file) or estimate_recording(*a))

    def run(*arguments):
        files.clear()
        cli("estimate", *arguments, "--csv", TABLE, "-j", 1, check=False)
        return files

    return run


def row(file, **cells):
    usual = {"file": file, "status": "ok", "start_s": None, "end_s": 6.0, "message": None, "channel": 0}
    return usual | {"made_with": "model=a", **cells}


def records(delimiter=","):
    with TABLE.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_a_run_that_finds_nothing_new_leaves_the_table_as_it_was(cli):
    for name in ("a.wav", "b.wav"):
        soundfile.write(name, talk_in_room(0.5, 2), RATE)
    cli("estimate", "a.wav", "b.wav", "--timeline", "--csv", TABLE)
    finished = TABLE.read_bytes()
    Path("b.wav").write_text("no longer audio")
    for paths in (["recordigns"], [Path("a.wav").absolute()], ["b.wav"], ["a.wav", "--channel", 7]):
        assert "Left rooms.csv as it was" in cli("estimate", *paths, "--csv", TABLE, check=False).err
        assert TABLE.read_bytes() == finished


def test_the_last_row_is_the_latest_and_notes_stay_with_their_own_rows(estimated):
    import pandas

    def record_and_estimate(rt60_s, *flags):
        soundfile.write("a.wav", talk_in_room(rt60_s, 8), RATE)
        estimated("a.wav", *flags)

    record_and_estimate(0.4, "--step", 4)
    header, *lines = TABLE.read_text("utf-8-sig").splitlines()
    noted = [
        f"{line},note {number}" for number, line in enumerate([lines[0], "a.wav" + "," * header.count(","), *lines])
    ]
    TABLE.write_text("\n".join([f"{header},note", *noted]))
    before = records()
    record_and_estimate(1.2, "--step", 8)
    record_and_estimate(0.4)
    assert records()[: len(before)] == before
    table = pandas.read_csv(TABLE)
    assert table[len(noted) :].note.isna().tolist() == [True] * 3
    latest = table[table.start_s.isna()].drop_duplicates("file", keep="last")
    assert latest.rt60_s.tolist() == [table.rt60_s[0]] == pytest.approx([0.4], rel=0.25)


def test_resuming_redoes_a_file_once_for_each_change_of_settings(estimated):
    soundfile.write("a.wav", np.transpose([talk_in_room(0.4, 2), talk_in_room(1.2, 2)]), RATE)
    changes = [["--channel", 1], [], ["--track", 0], ["--step", 4], ["--step", 5], ["--channel", 0, "--step", 4]]
    for flags in changes:
        assert estimated("a.wav", "--resume", *flags) == ["a.wav"]
    assert not any(estimated("a.wav", "--resume", *flags) for flags in changes)
    assert [each["made_with"][15:] for each in read_csv(TABLE)] == [
        *("channel=1", "", "track=0", "step=4", "step=5", "channel=0", "channel=0 step=4")
    ]


def test_resuming_notices_another_model_under_the_same_name(estimated):
    soundfile.write("a.wav", talk_in_room(0.4, 2), RATE)
    for model, expected in (("format_1_cnn", ["a.wav"]), ("format_1_cnn", []), ("format_1_estimator", ["a.wav"])):
        shutil.copytree(STORED / model, "model", dirs_exist_ok=True)
        assert estimated("a.wav", "--resume", "--model", "model") == expected


def test_resuming_redoes_a_timeline_that_a_power_cut_broke_off(estimated):
    soundfile.write("a.wav", talk_in_room(0.4, 11), RATE)
    estimated("a.wav", "--step", 4)
    TABLE.write_bytes(TABLE.read_bytes()[:-100])
    assert [bool(estimated("a.wav", "--step", 4, "--resume")) for _ in range(2)] == [True, False]
    assert [each["start_s"] for each in read_csv(TABLE)] == ["", *2 * ["0.0", "4.0", "8.0"]]


def test_rows_of_version_1_by_the_bundled_model_are_made_again_since_that_was_another(estimated):
    shutil.copy(STORED / "version_1_estimates.csv", TABLE)
    soundfile.write("a.wav", talk_in_room(0.9, 2), RATE)
    assert estimated("a.wav", "--resume") == ["a.wav"]
    assert estimated("a.wav", "--resume") == []


def test_estimates_of_version_1_resume_and_stay_whole(estimated):
    TABLE.write_bytes((STORED / "version_1_estimates.csv").read_bytes().replace(b"bundled", b"mine"))
    estimated = functools.partial(estimated, "--model", shutil.copytree(BUNDLED, "mine"))
    before = read_csv(TABLE)
    for name, seconds in (("a.wav", 2), ("long.wav", 12)):
        soundfile.write(name, talk_in_room(0.9, seconds), RATE)
    assert estimated("a.wav", "long.wav", "--resume", "--channel", 0) == []
    assert estimated("long.wav", "--resume", "--step", 4) == []
    assert estimated("a.wav", "--resume", "--channel", 1) == ["a.wav"]
    assert estimated("long.wav", "--resume", "--step", 6) == ["long.wav"]
    assert estimated("long.wav", "--resume", "--step", 6) == []
    after = read_csv(TABLE)
    assert after[: len(before)] == [each | {"made_with": "", "is_dry": ""} for each in before]
    assert [each["start_s"] for each in after[len(before) :]] == ["", "0.0", "6.0"]
    assert float(after[-1]["rt60_s"]) == pytest.approx(0.9, rel=0.25)


def test_resuming_redoes_the_rows_of_a_table_that_names_no_model(estimated):
    soundfile.write("a.wav", talk_in_room(0.4, 2), RATE)
    TABLE.write_text("file,status,start_s,end_s,rt60_s,message\na.wav,ok,,2.0,1.5,\n")
    assert [bool(estimated("a.wav", "--resume")) for _ in range(2)] == [True, False]


def test_third_octaves_get_rows_and_columns_in_measurements_of_version_1(cli):
    shutil.copy(STORED / "version_1_measurements.csv", TABLE)
    before = read_csv(TABLE)
    soundfile.write("hall.wav", 0.1 * decaying_noise(np.random.default_rng(0), 0.8), RATE)
    for flags in 2 * (["--third-octave"], []):
        cli("measure", "hall.wav", "--csv", TABLE, *flags)
    *old, thirds, octaves = read_csv(TABLE)
    assert [{name: cell for name, cell in each.items() if name in before[0]} for each in old] == before
    assert (thirds["made_with"], octaves["made_with"], octaves["t30_630_s"]) == (
        "bands=third-octave",
        "bands=octave",
        "",
    )
    assert float(thirds["t30_630_s"]) == pytest.approx(0.8, rel=0.2)


def test_a_file_is_known_however_its_path_was_typed(tmp_path, monkeypatch):
    rows = EstimateRows("bundled", "a")
    for folder, file in (("d1", "talk.flac"), ("d2", "../ a.wav")):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        estimate = Estimate(file=file, status="ok", seconds=6.0, channel=0, rt60_s=Interval(0.5, 0.4, 0.6))
        rows.add_to(open_estimate_table(".." / TABLE), estimate, [])
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("d1")
    assert [each["file"] for each in read_csv(TABLE)] == ["d1/talk.flac", "./ a.wav"]
    table = open_estimate_table(TABLE)
    for typed in (tmp_path / "d1/talk.flac", "link/talk.flac", "d2/../d1/talk.flac", " a.wav"):
        assert rows.are_in(table, Path(typed))
    assert not any(rows.are_in(table, Path(typed)) for typed in ("d2/talk.flac", "a.wav"))


@pytest.mark.parametrize(
    ("delimiter", "mark", "encoding"),
    [(",", ".", "utf-8"), (";", ",", "cp1252"), (";", ".", "utf-8-sig"), ("\t", ",", "utf-16")],
)
def test_a_table_that_was_edited_in_a_spreadsheet_loses_nothing(delimiter, mark, encoding):
    def cells(*lines):
        return [[cell if "wav" in cell else cell.replace(".", mark) for cell in line.split("|")] for line in lines]

    saved = cells(
        "Rooms",
        "note|File|status|start_s|end_s|message|rt60_s|channel|made_with||note",
        " door\nshut|Büro.wav|ok|0.00E+00|15||0.4|0|model=a||",
        "=SUM(G3:G4)|Büro.wav|ok||15||0.51|0|model=a||-x|under no heading",
        "mean||||||=AVERAGE(G3:G4)",
    )
    with TABLE.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(saved)
    content, table = TABLE.read_bytes(), open_estimate_table(TABLE)
    table.add([row("Büro.wav", end_s=15.0, rt60_s=0.5123)])
    assert TABLE.read_bytes() == content
    table.add([row("=b.wav", rt60_s=1.25, distance_m=2.5)])
    title, header, *rest = [saved[0], *(record + [""] * (13 - len(record)) for record in saved[1:])]
    added = cells("|'=b.wav|ok||6.0||1.25|0|model=a||||2.5")
    assert records(delimiter) == [title, [*header[:12], "distance_m"], *rest, *added]


@pytest.mark.parametrize("seed", range(5))
def test_jobs_and_edits_in_any_order_move_no_cell(seed):
    rng, tables = np.random.default_rng(seed), [open_estimate_table(TABLE) for _ in range(2)]
    tables[0].add([row("first.wav")])
    for number in range(40):
        header, *body = records()
        if rng.random() < 0.3:
            order = rng.permutation(len(header))
            body += [[str(rng.choice(["", " a", 'b"\n,', "=1"])) if name != "file" else "0.wav" for name in header]]
            with TABLE.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
                csv.writer(file).writerows([record[place] for place in order] for record in [header, *body])
        before, column = read_csv(TABLE), f"x{rng.integers(6)}"
        tables[rng.integers(2)].add([row(f"{number}.wav", **{column: 0.5})])
        *kept, added = read_csv(TABLE)
        assert all(old.items() <= new.items() for old, new in zip(before, kept, strict=True))
        assert (added["file"], added[column]) == (f"{number}.wav", "0.5")


def test_jobs_that_share_a_table_lose_no_rows():
    def job(prefix):
        table = open_estimate_table(TABLE)
        for number in range(20):  # Each new column makes the job write the whole file again.
            table.add([row(f"{prefix}{number}.wav", **{f"{prefix}{number // 4}": 1.0})])
            table.add([row(f"{prefix}{number}.wav")])  # A file that is given twice gets one row.

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(job, "abc"))
    expected = [f"{prefix}{number}.wav" for prefix in "abc" for number in range(20)]
    assert sorted(each["file"] for each in read_csv(TABLE)) == sorted(expected)
    assert list(Path().iterdir()) == [TABLE]


@pytest.mark.skipif(os.name != "posix", reason="flock is Unix's")
def test_a_users_own_lock_on_the_folder_or_the_table_holds_nothing_up(tmp_path):
    import fcntl

    TABLE.touch()
    descriptors = [os.open(path, os.O_RDONLY) for path in (tmp_path, TABLE)]
    with ThreadPoolExecutor(1) as pool:
        try:
            for descriptor in descriptors:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            pool.submit(lambda: open_estimate_table(TABLE).add([row("a.wav")])).result(60)
        finally:
            list(map(os.close, descriptors))
    assert len(read_csv(TABLE)) == 1


def test_two_jobs_write_a_large_table_again_only_once_and_hold_little_but_its_text(monkeypatch):
    open_estimate_table(TABLE).add([row("x.wav", **{f"value_{number}": 0.1234 for number in range(40)})])
    header, line = TABLE.read_bytes().splitlines(keepends=True)
    TABLE.write_bytes(header + b"".join(b"%d%s" % (number, line) for number in range(1000)))
    tracemalloc.start()
    tables = [open_estimate_table(TABLE) for _ in range(2)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2 * 3 * TABLE.stat().st_size
    for number in range(20):
        if number == 2:
            monkeypatch.delattr(result_table, "add_columns")
        tables[number % 2].add([row(f"{number}x.wav", end_s=7.0)])
    assert len(read_csv(TABLE)) == 1020


@pytest.mark.parametrize(
    "content", [b"file,status\r\n", b"\n\nnotes", b"\xff\xfe\x00", b'file,status,start_s,end_s,message\n"a.wav,ok\n']
)
def test_a_file_that_is_no_table_of_estimates_is_refused(content):
    TABLE.write_bytes(content)
    with pytest.raises(UserError, match="not a table of estimates"):
        open_estimate_table(TABLE)

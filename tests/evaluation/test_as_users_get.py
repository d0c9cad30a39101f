"""`test` on a model folder scores what `estimate` gives, on mixed clips and on real recordings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import RATE, only, read_csv, small_fit, talk_in_room

import roomacoustics
from roomacoustics.data.conditions import Condition
from roomacoustics.data.effects.suppressors import missing_install
from roomacoustics.data.module import RoomDataModule
from roomacoustics.evaluation.results import Estimates, collect_results
from roomacoustics.evaluation.scores import score, score_intervals
from roomacoustics.reports.runs.figures import draw_figures
from roomacoustics.targets import RT60

FEW = ["--data.test_clips_per_room", 2, "--data.scored_lengths_s", "[2]"]
RT60S = {"booth.wav": 0.3, "office.flac": 0.6, "hall.wav": 1.4}
TABLE = "\n".join(["path,room,rt60_s", *(f"{name},{Path(name).stem},{rt60_s}" for name, rt60_s in RT60S.items())])


def scored_clips(corpus, **settings):
    data = RoomDataModule(corpus, test_clips_per_room=2, **settings)
    data.prepare_splits(["test"])
    return data.datasets["test"]


@pytest.fixture
def table(tmp_path):
    (folder := tmp_path / "field").mkdir()
    for name, rt60_s in RT60S.items():
        soundfile.write(folder / name, talk_in_room(rt60_s), RATE)
    (folder / "known.csv").write_text(TABLE)
    return folder / "known.csv"


def test_bias_and_the_ace_figures_match_worked_values():
    scores = score(np.array([2.0, 1.0, 4.0]), np.array([1.0, 1.0, 2.0]))
    assert [scores[key] for key in ("bias", "bias_in_unit", "mse_in_unit")] == pytest.approx([0.20069, 1, 5 / 3], 1e-4)
    assert scores["pearson_in_unit"] == pytest.approx(0.9449, abs=1e-4)


def test_coverage_counts_only_the_answers_that_have_a_label():
    low, labels = np.array([1, 1, np.nan, 1]), np.array([2, 9, 2, np.nan])
    assert score_intervals(low, 4 * low, labels, is_logarithmic=True) == {"coverage": 0.5, "interval_width": 4}
    assert score_intervals(low, 4 * low, labels, is_logarithmic=False)["interval_width"] == 3


def test_a_model_folder_is_scored_on_the_very_values_of_estimate(cli, corpus):
    metrics = json.loads(cli("test", "--ckpt_path", "bundled", "--data.root", corpus, *FEW, "--json").out)
    rows, held = read_csv(only(Path().glob("runs/*-bundled/test/predictions.csv"))), []
    for row, clip in zip(rows, scored_clips(corpus), strict=True):
        if volume := roomacoustics.estimate(clip.audio, RATE).volume_m3:
            cells = [float(row[f"{part}_volume_m3"]) for part in ("estimated", "low", "high")]
            assert cells == pytest.approx([volume.value, volume.low, volume.high], rel=1e-3)
            held.append(volume.low <= float(row["volume_m3"]) <= volume.high)
    scores = metrics["volume_m3"]
    assert (scores["answered"], scores["coverage"]) == pytest.approx((len(held) / len(rows), np.mean(held)))
    assert "Covered" in cli("compare", "runs").out


@pytest.mark.parametrize("condition", [each for each in Condition.__args__ if each not in ("plain", "everyday")])
def test_a_condition_changes_the_sound_of_the_same_room_and_talker(corpus, condition):
    if command := missing_install(condition):
        pytest.skip(f"needs {command}")
    plain, changed = scored_clips(corpus), scored_clips(corpus, scored_condition=condition)
    assert [(each.planner[1].room, each.planner[1].speaker) for each in (plain, changed)] == [
        ("room_9", plain.planner[1].speaker)
    ] * 2
    before, after = plain[1], changed[1]
    assert before.labels["rt60_s"] == after.labels["rt60_s"]
    assert 0.1 < abs(np.corrcoef(before.audio, after.audio)[0, 1]) < 0.9999
    assert after.audio.equal(changed[1].audio)
    change_db = float(after.labels["c50_db"] - before.labels["c50_db"])
    assert np.sign(change_db) == {"echo": -1, "close": 1}.get(condition, 0)


def test_clips_whose_snr_is_set_while_talking_do_not_compare_with_the_usual_ones(cli, corpus):
    for is_while_talking in ("true", "false"):
        cli("test", "--ckpt_path", "bundled", "--data.root", corpus, *FEW, "--data.snr_while_talking", is_while_talking)
    assert "different kinds of SNR" in cli("compare", *Path("runs").iterdir(), check=False).refusal()


def test_runs_compare_under_one_condition_whatever_their_targets_and_never_across_two(cli, corpus):
    cli(*small_fit(corpus, "--name", "CNN, 50% & more"))
    cli("test", *FEW, "--data.scored_condition", "gated")
    flags = ["--ckpt_path", "bundled", "--data.root", corpus, *FEW]
    cli("test", *flags, "--data.scored_condition", "gated")
    assert "RT60, against CNN, 50% & more" in cli("compare", *sorted(Path("runs").iterdir())).out
    latex = Path("comparison/comparison.tex").read_text()
    assert all(text in latex for text in (r"CNN, 50\% \& more &", r"\label{tab:rt60-s}", r"bundled & \textbf{"))
    cli("test")
    assert "different conditions" in cli("compare", *Path("runs").iterdir(), check=False).refusal()
    assert "room_kind" in cli("test", *flags, "--data.scored_condition", "everyday", check=False).refusal(2)


def test_recordings_are_scored_for_a_folder_and_a_checkpoint_and_compare(cli, corpus, table):
    scores = json.loads(cli("test", "--ckpt_path", "bundled", "--recordings", table, "--json").out)["rt60_s"]
    errors_s = [roomacoustics.estimate(table.parent / name).rt60_s.value - rt60_s for name, rt60_s in RT60S.items()]
    expected = (3, np.mean(errors_s), np.mean(np.square(errors_s)))
    assert (scores["rooms"], scores["bias_in_unit"], scores["mse_in_unit"]) == pytest.approx(expected, abs=1e-5)
    cli(*small_fit(corpus))
    shown = cli("test", "--recordings", table).out
    assert ("3 rooms, 3 real recordings" in shown, "MSE (s²)" in shown, "Covered" in shown) == (True, True, False)
    assert "against ours" in cli("compare", *sorted(Path("runs").iterdir()), "--names", "ours", "theirs").out
    assert "for 2 rows" in cli("compare", *Path("runs").iterdir(), "--names", "one", check=False).refusal(2)

    table.write_text(table.read_text().replace("hall,", "Room 2,"))
    assert "trained on a room named 'Room 2'" in cli("test", "--recordings", table, check=False).refusal()


def test_a_table_from_a_spreadsheet_gives_the_same_scores_and_a_silent_file_is_no_answer(cli, table):
    def scores():
        return json.loads(cli("test", "--ckpt_path", "bundled", "--recordings", table, "--json").out)["rt60_s"]

    clean = scores()
    table.write_text(
        "Survey\nPath;Room;RT60 (s)\n\nhall.wav;hall;1,4\nbooth.wav;booth;0,3\n.\\office.flac;office;0,6\n"
    )
    assert scores() == clean
    soundfile.write(table.parent / "hall.wav", np.zeros(2 * RATE), RATE)
    assert scores()["answered"] == pytest.approx(2 / 3)
    rows = read_csv(max(Path().glob("runs/*/test*/predictions.csv"), key=lambda path: path.stat().st_mtime_ns))
    assert [(row["room"], row["answered_rt60_s"]) for row in rows] == [("booth", "1"), ("hall", "0"), ("office", "1")]


@pytest.mark.parametrize("answers", [[0.3, np.nan, 1.2], [np.nan] * 3])
def test_a_missing_answer_is_not_drawn_as_an_estimate(answers):
    scored = Estimates(np.arange(3), np.array(answers)[:, None], np.array([[0.3], [0.6], [1.4]]))
    results = collect_results([RT60], scored, [{"room": room} for room in "abc"], {"rooms": "recorded"})
    drawn = draw_figures(results, RT60)["rt60_s/by_room"].axes[0].lines[0].get_ydata()
    assert list(drawn) == [each for each in answers if not np.isnan(each)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rt60_s", "T60", "give it a column among"),
        ("rt60_s", "RT60", "name it rt60_s"),
        (TABLE, "path,room,volume_m3\nbooth.wav,a,30\nhall.wav,A,3000", "3000 here and 30 in row 2"),
        ("hall.wav", "gone.wav", "row 4"),
        ("hall.wav", "known.csv", "row 4"),
        ("hall.wav", "copy.wav", "same file as in"),
        ("1.4", "1400", "check its unit"),
        ("1.4", "-1", "must be positive"),
    ],
)
def test_a_faulty_table_is_refused_and_leaves_no_run(cli, table, old, new, cause):
    shutil.copy(table.parent / "booth.wav", table.parent / "copy.wav")
    table.write_text(table.read_text().replace(old, new))
    assert cause in cli("test", "--ckpt_path", "bundled", "--recordings", table, check=False).refusal()
    assert not Path("runs").exists()

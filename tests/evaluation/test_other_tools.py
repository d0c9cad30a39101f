"""Scoring another tool's answers, and the tables that a paper takes from `compare`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PROJECT, only, read_csv, run_process, small_fit

from roomacoustics.cli.main import main
from roomacoustics.reports.markup import Table, as_latex


@pytest.fixture(scope="module")
def clips(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered") / "clips"
    flags = ["--root", corpus, "--split", "test", "--clips", "all", "--data.test_clips_per_room", 1]
    assert main(["data", "render", *map(str, [folder, *flags])]) == 0
    return folder


def twice_the_truth(clips):
    return [(row["path"], 2 * float(row["rt60_s"])) for row in read_csv(clips / "labels.csv")]


def score(cli, clips, text, check=True):
    Path("my tool.csv").write_text(text)
    return cli("test", "--clips", clips, "--predictions", "my tool.csv", "--json", check=check)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("path,rt60_s", lambda name, value: f"{name},{value}"),
        ("file,status,rt60_s", lambda name, value: f"{name},ok,{value}"),
        ("Our results\n\nRT60 (s);Path", lambda name, value: f"{value:.5f};C:\\clips\\{name}\n;".replace(".", ",", 1)),
        ("path\trt60_s\testimated_rt60_s", lambda name, value: f"some/where/{name}\t{value / 2}\t{value}"),
    ],
)
def test_answers_are_scored_however_they_were_saved(cli, clips, header, line):
    text = "\n".join([header, *(line(*answer) for answer in reversed(twice_the_truth(clips)))])
    metrics = json.loads(score(cli, clips, text).out)
    assert (metrics["rt60_s"]["mean_mult"], metrics["rt60_s"]["answered"]) == (pytest.approx(2, rel=1e-3), 1)
    assert "volume_m3" not in metrics


def test_labels_beside_the_answers_are_not_taken_for_answers(cli, clips):
    rows = read_csv(clips / "labels.csv")
    lines = [f"{row['path']},{row['volume_m3']},{float(row['c50_db']) + 2},1" for row in rows]
    metrics = json.loads(score(cli, clips, "\n".join(["path,volume_m3,c50_db,estimated_rt60_s", *lines])).out)
    assert ({"volume_m3", "c50_db", "rt60_s"} - metrics.keys(), metrics["c50_db"]["mae"]) == (
        {"volume_m3"},
        pytest.approx(2),
    )


def test_one_folds_answers_are_not_scored_on_another(cli, corpus):
    for fold in (1, 2):
        flags = ["--data.fold", fold, "--data.folds", 3, "--data.test_clips_per_room", 1]
        cli("data", "render", f"fold_{fold}", "--root", corpus, "--split", "test", "--clips", "all", *flags)
    refused = cli("test", "--clips", "fold_2", "--predictions", "fold_1/labels.csv", check=False)
    assert "not among the clips" in refused.refusal()


def test_a_runs_own_answers_score_as_the_run_does(cli, corpus, clips):
    cli(*small_fit(corpus))
    cli("test")
    run = only(Path("runs").iterdir())
    pairs = zip(read_csv(clips / "labels.csv"), read_csv(run / "test/predictions.csv"), strict=True)
    lines = [f"{clip['path']},{row['estimated_rt60_s']},{row['estimated_volume_m3']}" for clip, row in pairs]
    score(cli, clips, "\n".join(["path,rt60_s,volume_m3", *lines]))
    cli("compare", run, only(Path("runs").glob("*my_tool")))
    assert Path("comparison/comparison.md").read_text().count("my tool | 1.000 | 1.000 to 1.000 |") == 2
    assert r"my tool & 1.000 & 1.000 to 1.000 & " in Path("comparison/comparison.tex").read_text()


def test_a_tools_scores_on_the_other_split_are_passed_over(cli, corpus, clips):
    score(cli, clips, "\n".join(["path,rt60_s", *(f"{name},{value}" for name, value in twice_the_truth(clips))]))
    cli("data", "render", "val", "--root", corpus, "--split", "val", "--clips", "all", "--data.val_clips_per_room", 1)
    cli("validate", "--clips", "val", "--predictions", "val/labels.csv")
    idle = only(Path("runs").glob("*labels"))
    (idle / "notes.txt").touch()
    assert f"Passing over {idle.name}" in cli("compare", *Path("runs").iterdir()).err
    assert "has no test scores" in cli("compare", idle, check=False).refusal()


def test_a_missing_answer_counts_as_a_fixed_guess(cli, clips):
    labels = read_csv(clips / "labels.csv")
    lines = [f"{labels[0]['path']},", *(f"{row['path']},{row['rt60_s']}" for row in labels[1:])]
    scores = json.loads(score(cli, clips, "\n".join(["path,rt60_s", *lines])).out)["rt60_s"]
    assert scores["answered"] == pytest.approx(2 / 3)
    assert scores["mean_mult"] == pytest.approx((float(labels[0]["rt60_s"]) / 10**-0.18) ** (1 / 3))
    assert "66.7%" in cli("compare", *Path("runs").iterdir()).out


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: lines[:-1], "no row for 1 of the 3 clips"),
        (lambda lines: [*lines, lines[1]], "is in row 2 too"),
        (lambda lines: [*lines, "other.wav,1"], "not among the clips"),
        (lambda lines: ["path,t60", *lines[1:]], "no column of estimates"),
        (lambda lines: ["name,rt60_s", *lines[1:]], "no 'path' column"),
        (lambda lines: [*lines[:-1], lines[-1].replace(",", ",-")], "must be positive"),
        (lambda lines: [*lines[:-1], lines[-1] + " s"], "not a number"),
    ],
)
def test_faulty_answers_are_refused_and_leave_no_run(cli, clips, spoil, cause):
    lines = ["path,rt60_s", *(f"{name},{value}" for name, value in twice_the_truth(clips))]
    assert cause in score(cli, clips, "\n".join(spoil(lines)), check=False).refusal()
    assert not Path("runs").exists()


def test_options_that_do_not_go_with_predictions_are_refused(cli, clips):
    both = ["--clips", clips, "--predictions", clips / "labels.csv"]
    assert "go together" in cli("test", "--clips", clips, check=False).refusal(2)
    assert "no effect" in cli("test", *both, "--data.snrs_db", "[5]", check=False).refusal(2)
    assert "give them to `test`" in cli("validate", *both, check=False).refusal(2)
    assert "data render" in cli("test", *both, "--clips", ".", check=False).refusal()


def test_blind_rt60_can_be_scored(cli, clips):
    pytest.importorskip("blind_rt60")
    command = [sys.executable, "-m", "benchmarks.accuracy.predict_blind_rt60", clips, "blind.csv"]
    run_process(command, Path(), LOKY_MAX_CPU_COUNT="1", PYTHONPATH=str(PROJECT))
    scores = json.loads(cli("test", "--clips", clips, "--predictions", "blind.csv", "--json").out)["rt60_s"]
    assert (scores["answered"], scores["mean_mult"] < 5) == (1, True)


AWKWARD = Table("Error (m³), 95%", ["Run", "Change"], [[r"[a]_b & \input{c} #$~^<|>*", "-0.5 (-1 to 2)"]])


def test_a_name_stays_text_in_latex():
    text = as_latex({"tab:a_b}": AWKWARD})
    assert r"\label{tab:a-b-}" in text
    assert r"\caption{Error (m\textsuperscript{3}), 95\%}" in text
    assert r"{[}a]\_b \& \textbackslash{}input\{c\} \#\$" in text
    assert r"& $-$0.5 ($-$1 to 2) \\" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    start = r"\documentclass{article}\usepackage{booktabs, graphicx}\begin{document}"
    tables = as_latex({"tab:awkward": AWKWARD})
    (tmp_path / "paper.tex").write_text(f"{start}\n{tables}\n\\end{{document}}", encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    assert (tmp_path / "paper.pdf").stat().st_size

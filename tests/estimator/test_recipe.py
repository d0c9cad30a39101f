"""scripts/make_estimator.py, at a tiny size."""

import sys

import numpy as np
import pytest
from helpers import PROJECT, RATE, SMALL, load, only, run_process, talk_in_room

import roomacoustics
from roomacoustics.inference.runtime import in_torch, open_model

# The `calls` extra may be absent.
TINY = [*SMALL, "--model.channels=4", "--model.hidden=8", "--model.blocks=1", "--data.augmentation.room_variants=1"]
TINY += ["--data.augmentation.call_share=0", "--data.augmentation.nsnet2_share=0"]


def test_the_recipe_goes_on_from_a_stopped_run_to_graphs_and_tables(cli, corpus, tmp_path):
    configs = ["--config=estimator.yaml", "--config=estimator_calls.yaml"]
    cli("fit", *configs, "--data.root", corpus, "--trainer.default_root_dir=out", *TINY)
    script = [sys.executable, PROJECT / "scripts/make_estimator.py", "--root", corpus, "--out=out", "--only=A gate"]
    script += ["--reader_steps=2", *TINY, "--trainer.max_epochs=2"]
    run_process(script, tmp_path)
    assert load(only(tmp_path.glob("out/*/checkpoints/last.ckpt")))["global_step"] == 4
    assert "| A gate |" in (tmp_path / "out/card (A gate).md").read_text()

    model = roomacoustics.load_model("out/model")
    assert (len(model.network.mode_readers), model.calibration.snr_while_talking) == (4, True)
    window, share = talk_in_room(0.6, 4).astype(np.float32)[None, : 4 * RATE], np.ones((1, 1), np.float32)
    for graphs, torch in zip(
        open_model("out/model").read(window, share), in_torch(model).read(window, share), strict=True
    ):
        assert graphs == pytest.approx(torch, rel=1e-3, abs=1e-4)

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    run_process(script, tmp_path)
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

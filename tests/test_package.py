import json
import runpy
import shutil
import sys

import pytest
import soundfile
from helpers import PROJECT, RATE, SMALL, only, package_files, run_process, talk_in_room

import roomacoustics


def test_a_built_wheel_estimates_trains_and_tests_outside_the_checkout(tmp_path):
    # From what the Dockerfile copies, so that this also shows its list to be complete.
    source = tmp_path / "source"
    source.mkdir()
    for line in (PROJECT / "Dockerfile").read_text().splitlines():
        for name in line.split()[1:-1] if line.startswith("COPY") else []:
            (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, source / name)
    pip = [sys.executable, "-m", "pip"]
    run_process([*pip, "wheel", "--no-deps", "--no-build-isolation", source], tmp_path)
    run_process([*pip, "install", "--no-deps", "--target", "site", only(tmp_path.glob("*.whl"))], tmp_path)
    shutil.rmtree(source)

    site = tmp_path / "site"
    assert {path.name for path in site.glob("roomacoustics/configs/*.yaml")} == {
        path.name for path in PROJECT.glob("configs/*.yaml")
    }
    assert package_files(PROJECT) <= package_files(site)
    where = "import roomacoustics.configs as configs; print(configs.__file__)"
    assert str(site) in run_process([sys.executable, "-c", where], tmp_path, PYTHONPATH=str(site)).stdout
    command = site / "bin/roomacoustics"
    assert (site / "roomacoustics/bundled/model.safetensors").stat().st_size < 8e6
    soundfile.write(tmp_path / "talk.wav", talk_in_room(0.5), RATE)
    assert "RT60" in run_process([command, "estimate", "talk.wav"], tmp_path, PYTHONPATH=str(site)).stdout
    # One process runs the rest, since importing torch and Lightning takes longer than any of them does.
    commands = [["quality", "talk.wav", "talk.wav"], ["fit", "--config", "quickstart.yaml", *SMALL], ["test", "--json"]]
    script = (
        "from roomacoustics.cli.main import main; from roomacoustics.data.banks import generated\n"
        f"generated.PIECES.counts['train'] = 12; assert not any(map(main, {commands}))"
    )
    printed = run_process([sys.executable, "-c", script], tmp_path, PYTHONPATH=str(site)).stdout.splitlines()
    assert "MOS 4.73" in printed[0]
    assert json.loads(printed[-1])["rt60_s"]


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("cli.compare", {"torch", "scipy"}),
        ("studies.classification.model", {"lightning", "scipy.signal"}),
        ("studies.quality.assessment", {"lightning", "scipy.signal"}),
    ],
)
def test_a_command_does_not_wait_for_a_library_that_it_does_not_use(tmp_path, module, unneeded):
    script = f"import sys, roomacoustics.{module}; print(*sys.modules)"
    assert not unneeded & set(run_process([sys.executable, "-c", script], tmp_path).stdout.split())


def test_dir_lists_the_public_names_and_each_can_be_had():
    assert {"estimate", "estimate_many", "judge", "match", "measure", "Estimate"} < set(dir(roomacoustics))
    assert all(getattr(roomacoustics, name) for name in dir(roomacoustics))


def test_the_gpu_check_runs_on_a_cpu(tmp_path, monkeypatch, capsys):
    flags = ["--device=cpu", "--backbone=test_vit", "--batch-sizes=2", "--steps=1", "--rooms=4", "--modes=eager"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["check_gpu.py", *flags])
    runpy.run_path(str(PROJECT / "scripts/check_gpu.py"), run_name="__main__")
    figures = json.loads(capsys.readouterr().out)
    assert 0 < figures["mixed_precision_loss_difference"] < 0.05

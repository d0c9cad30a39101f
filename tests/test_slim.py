"""The slim distribution. `scripts/check_slim` installs it; here the libraries that it lacks are only hidden."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import soundfile
from helpers import PROJECT, RATE, only, package_files, run_process, talk_in_room
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

FULL, SLIM = (tomllib.loads((PROJECT / name).read_text()) for name in ("pyproject.toml", "slim/pyproject.toml"))
RUN_WITHOUT = """
import contextlib, io, json, sys
hidden, commands = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(set(hidden) - set(sys.modules)))
from roomacoustics.cli.main import main
import roomacoustics.web.app
outcomes = []
for command in commands:
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        outcomes.append([main(command.split()), messages.getvalue()])
print(json.dumps(outcomes))
"""


def with_their_dependencies(requirements):
    names = set()
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name)}
            names |= with_their_dependencies(metadata.requires(requirement.name) or [])
    return names


def test_it_asks_for_the_same_versions_as_the_full_distribution():
    full = {requirement.partition(";")[0] for requirement in FULL["project"]["dependencies"]}
    assert set(SLIM["project"]["dependencies"]) < full
    assert all(SLIM["project"][key] == FULL["project"][key] for key in ("requires-python", "scripts"))


def test_a_wheel_that_is_made_from_its_sdist_holds_the_licence_and_all_but_the_baselines(tmp_path):
    def build(kind, source, pattern):
        script = f"import backend; backend.build_{kind}({str(tmp_path)!r})"
        run_process([sys.executable, "-c", script], source)
        shutil.unpack_archive(only(tmp_path.glob(pattern)), tmp_path / kind, "zip" if kind == "wheel" else None)
        return tmp_path / kind

    wheel = build("wheel", only(build("sdist", PROJECT / "slim", "*.tar.gz").iterdir()), "*.whl")
    assert package_files(wheel) == {path for path in package_files(PROJECT) if "baselines" not in path.parts}
    soundfile.write(tmp_path / "talk.wav", talk_in_room(0.6), RATE)
    command = [sys.executable, "-m", "roomacoustics", "estimate", tmp_path / "talk.wav", "--model", "cnn"]
    assert "the full roomacoustics" in subprocess.run(command, cwd=wheel, capture_output=True, text=True).stderr
    assert only(wheel.glob("*.dist-info/licenses/*")).read_bytes() == (PROJECT / "LICENSE").read_bytes()


def test_its_commands_need_no_other_library_and_the_rest_say_what_to_install(tmp_path):
    installed = with_their_dependencies(SLIM["project"]["dependencies"]) | {"roomacoustics"}
    modules = metadata.packages_distributions()
    hidden = [module for module, owners in modules.items() if not installed & set(map(canonicalize_name, owners))]
    assert {"torch", "scipy", "matplotlib"} < set(hidden)
    soundfile.write(tmp_path / "talk.wav", talk_in_room(0.6), RATE)
    (tmp_path / "clean").mkdir()
    (tmp_path / "air.mat").write_text("never read")
    working = ["estimate talk.wav talk.wav --csv rooms.csv", "match talk.wav room.wav", "measure room.wav"]
    working += ["report room.wav", "report talk.wav --volume 100", "measure room.wav --corpus own --room den"]
    working += ["match talk.wav clean/wet.wav --apply talk.wav --tone --noise", "match talk.wav tone.wav --room-tone 1"]
    working += ["augment clean out --like talk.wav --save-profile field.json --export kit --sample-rate 8000"]
    refused = dict.fromkeys(["fit", "test", "export a b", "quality talk.wav talk.wav", "data check"], "full install")
    refused |= {"estimate talk.wav --plot": "`pip install matplotlib`", "measure air.mat": "`pip install scipy`"}
    refused |= {"estimate talk.wav --device cuda": "needs torch"}
    printed = run_process([sys.executable, "-c", RUN_WITHOUT, json.dumps([hidden, [*working, *refused]])], tmp_path)
    outcomes = dict(zip([*working, *refused], json.loads(printed.stdout.splitlines()[-1]), strict=True))
    assert {command: outcomes[command] for command in working if outcomes[command][0]} == {}
    for command, remedy in refused.items():
        status, messages = outcomes[command]
        assert (status, len(messages.splitlines())) == (1, 1), command
        assert remedy in messages

"""The commands `fit`, `validate`, `test` and `predict`."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml
from jsonargparse import SUPPRESS, ArgumentParser

from roomacoustics.cli.common.arguments import read_arguments
from roomacoustics.errors import require
from roomacoustics.evaluation.other_tools import score_predictions
from roomacoustics.reports.runs.report import PAGE, Report
from roomacoustics.reports.runs.rooms import room_report
from roomacoustics.support.console import print_table, say
from roomacoustics.support.files import new_folder
from roomacoustics.training import commands, runs
from roomacoustics.training.config.cli import Command, Configuration
from roomacoustics.training.config.job import Job
from roomacoustics.training.config.reading import Setting, last_value

_DUMP_OPTIONS = {"skip_default": "skip_default", "skip_null": "skip_unset", "skip_unset": "skip_unset"}
_RECORDINGS = "recordings"
_OTHER_TOOL_OPTIONS = {
    "clips": "A folder that `data render` wrote, to score another tool on in place of a model.",
    "predictions": "That tool's answers: a CSV file with the column `path`, and one for each target.",
}


def run(command: Command, arguments: Sequence[str]) -> int:
    is_scoring = command in commands.SPLIT_OF_COMMAND
    settings, switches = read_arguments(arguments, ["print_config", "json"] if is_scoring else ["print_config"])
    if topic := next((key for key in switches if key.endswith("help")), None):
        _print_help(command, settings, topic, switches[topic])
    elif "print_config" in switches:
        options = {_DUMP_OPTIONS[name]: True for name in switches["print_config"].split(",") if name in _DUMP_OPTIONS}
        print(yaml.safe_dump(Configuration(command, settings).plain_config(**options), sort_keys=False), end="")
    elif command == "fit":
        _fit(Job(command, settings))
    elif is_scoring and any(setting.key in _OTHER_TOOL_OPTIONS for setting in settings):
        _score_other_tool(command, settings, "json" in switches)
    elif is_scoring and last_value(settings, _RECORDINGS):
        _score_on_recordings(command, settings, "json" in switches)
    elif is_scoring:
        _score(Job(command, settings), "json" in switches)
    else:
        print(commands.predict(Job(command, settings)))
    return 0


def _print_help(command: Command, settings: list[Setting], topic: str, name: str) -> None:
    """Show the options for the classes that are named. `--model.help AST` names one for this purpose alone."""
    section = topic.removesuffix(".help")
    if section in ("model", "data") and name:
        settings = [*settings, Setting(f"{section}.class_path", name)]
    named = Configuration("fit", [each for each in settings if each.key.endswith(".class_path")])
    parser = ArgumentParser(usage=SUPPRESS) if section in named.classes else named.parser
    parser.prog = f"roomacoustics {command}"
    if section in named.classes:
        parser.add_class_arguments(named.classes[section], section)
    elif command in commands.SPLIT_OF_COMMAND:
        parser.add_argument("--json", action="store_true", help="Print metrics.json in place of the tables.")
        purpose = "Score real recordings: a CSV file with `path`, `room` and a column for each known quantity."
        parser.add_argument(f"--{_RECORDINGS}", type=str, metavar="TABLE", help=purpose)
        for name, purpose in _OTHER_TOOL_OPTIONS.items():
            parser.add_argument(f"--{name}", type=str, help=purpose)
    parser.parse_args(["--help"] if section in ("help", "model", "data") else [f"--{topic}", *filter(None, [name])])


def _fit(job: Job) -> None:
    commands.fit(job)
    if not job.trainer.is_global_zero:
        return
    if not job.recorder.has_started:
        say("Nothing is left to train. Raise --trainer.max_epochs, max_steps or max_time, each a total.")
    elif runs.is_run(job.recorder.folder):
        say(f"The best checkpoint is {runs.checkpoint_in(job.recorder.folder)}. `roomacoustics test` scores it.")


def _score(job: Job, as_json: bool) -> None:
    if job.trainer.is_global_zero and job.origin:
        say(f"Scoring {job.origin.shown_path}")
    if report := commands.score(job):
        _show(report, job.recorder.folder, as_json)


def _score_on_recordings(command: Command, settings: list[Setting], as_json: bool) -> None:
    for setting in settings:
        is_idle = setting.section == "data" and setting.key != "data.class_path" and not setting.config
        require(not is_idle, f"--{setting.key} has no effect beside --{_RECORDINGS}, which are scored as they are")
    job = Job(command, [setting for setting in settings if setting.key != _RECORDINGS])
    assert job.origin
    say(f"Scoring {job.origin.shown_path}")
    _show(*commands.score_on_recordings(job, Path(last_value(settings, _RECORDINGS))), as_json)


def _score_other_tool(command: Command, settings: list[Setting], as_json: bool) -> None:
    clips, predictions = (last_value(settings, key) for key in _OTHER_TOOL_OPTIONS)
    require(clips and predictions, "--clips and --predictions go together")
    for setting in settings:
        is_allowed = setting.section in (*_OTHER_TOOL_OPTIONS, "name", "trainer", "wandb")
        require(is_allowed, f"--{setting.key} has no effect beside --predictions; `data render` has chosen the clips")
    name, split = last_value(settings, "name"), commands.SPLIT_OF_COMMAND[command]
    report = room_report(score_predictions(Path(clips), Path(predictions), name))
    other = "test" if command == "validate" else "validate"
    require(report.metrics["split"] == split, f"{clips} holds {report.metrics['split']} clips; give them to `{other}`")
    root = Path(last_value(settings, "trainer.default_root_dir") or runs.DEFAULT_ROOT)
    folder = new_folder(runs.new_run(root, name or Path(predictions).stem), split)
    report.write(folder)
    _show(report, folder, as_json)


def _show(report: Report, folder: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report.metrics))
    else:
        for table in report.tables:
            print_table(*table)
    say(f"The report is {folder / PAGE}")

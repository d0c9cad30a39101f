"""The commands `fit`, `validate`, `test` and `predict`."""

import json
from collections.abc import Sequence

import yaml
from jsonargparse import SUPPRESS, ArgumentParser

from roomacoustics.cli.arguments import read_arguments
from roomacoustics.console import print_table, say
from roomacoustics.reports.report import PAGE
from roomacoustics.training import commands, runs
from roomacoustics.training.configs import Setting
from roomacoustics.training.job import Command, Job

_DUMP_OPTIONS = {"skip_default": "skip_default", "skip_null": "skip_unset", "skip_unset": "skip_unset"}


def run(command: Command, arguments: Sequence[str]) -> int:
    is_scoring = command in commands.SPLIT_OF_COMMAND
    settings, switches = read_arguments(arguments, ["print_config", "json"] if is_scoring else ["print_config"])
    if topic := next((key for key in switches if key.endswith("help")), None):
        _print_help(command, settings, topic, switches[topic])
    elif "print_config" in switches:
        options = {_DUMP_OPTIONS[name]: True for name in switches["print_config"].split(",") if name in _DUMP_OPTIONS}
        print(yaml.safe_dump(Job(command, settings, only_parse=True).plain_config(**options), sort_keys=False), end="")
    elif command == "fit":
        _fit(Job(command, settings))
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
    job = Job("fit", [each for each in settings if each.key.endswith(".class_path")], only_parse=True)
    parser = ArgumentParser(usage=SUPPRESS) if section in job.classes else job.parser
    parser.prog = f"roomacoustics {command}"
    if section in job.classes:
        parser.add_class_arguments(job.classes[section], section)
    elif command in commands.SPLIT_OF_COMMAND:
        parser.add_argument("--json", action="store_true", help="Print metrics.json in place of the tables.")
    parser.parse_args(["--help"] if section in ("help", "model", "data") else [f"--{topic}", *filter(None, [name])])


def _fit(job: Job) -> None:
    commands.fit(job)
    if not job.trainer.is_global_zero:
        return
    if not job.recorder.has_started:
        say("Nothing is left to train. Raise --trainer.max_epochs, max_steps or max_time, each a total.")
    elif (checkpoint := runs.best_checkpoint(job.recorder.folder)).exists():
        say(f"The best checkpoint is {checkpoint}. `roomacoustics test` scores it.")


def _score(job: Job, as_json: bool) -> None:
    if job.trainer.is_global_zero and job.origin:
        say(f"Scoring {job.origin.path}")
    if report := commands.score(job):
        if as_json:
            print(json.dumps(report.metrics))
        else:
            for table in report.tables:
                print_table(*table)
        say(f"The report is {job.recorder.folder / PAGE}")

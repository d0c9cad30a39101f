"""The LightningCLI that finds a command's origin and classes, and checks its settings."""

import contextlib
import logging
import traceback
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal

import yaml
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import disable_possible_user_warnings
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, LRSchedulerCallable, OptimizerCallable

from roomacoustics.errors import UsageError
from roomacoustics.inference.shipped import SHIPPED_HELP
from roomacoustics.training import runs
from roomacoustics.training.callbacks import VALIDATION_LOSS
from roomacoustics.training.config.classes import allow_imports_from_working_folder, find_data_class, find_model_class
from roomacoustics.training.config.origin import find_origin
from roomacoustics.training.config.parsing import is_known, known_keys, parse_settings
from roomacoustics.training.config.reading import Setting, configs_with_models, packaged_configs
from roomacoustics.training.room import RoomModule
from roomacoustics.training.runs.saving import Checkpointing
from roomacoustics.training.runs.tracking import Tracking
from roomacoustics.training.task import TaskModule

Command = Literal["fit", "validate", "test", "predict", "export"]
_TRAINER_DEFAULTS = {"default_root_dir": runs.DEFAULT_ROOT, "num_sanity_val_steps": 0, "enable_model_summary": False}


class Configuration(LightningCLI):
    """The checked `config` of one command. This is all that `--help` and `--print_config` need, and a `Job` builds it.

    LightningCLI's own subcommands are not used, because they would let a checkpoint override the user and import the
    classes that it names.

    Args:
        command: What the settings are for.
        settings: These apply in order, after those of the checkpoint or model folder that the command starts from.
    """

    default_model: ClassVar[type[TaskModule] | None] = RoomModule
    """The class whose settings are shown if no model is named."""

    def __init__(self, command: Command, settings: Sequence[Setting]) -> None:
        self.command, self.is_fit, self.settings = command, command == "fit", settings
        _quieten()
        allow_imports_from_working_folder()
        self.origin = find_origin(settings, self.is_fit)
        self.checkpoint = self.origin.path if self.origin and not self.origin.is_folder else None
        model_class = find_model_class(settings, self.origin, self.is_fit) or self.default_model
        if not model_class:
            raise UsageError(f"no model is named; give --config, such as one of {', '.join(configs_with_models())}")
        data_class = find_data_class(settings, self.origin, model_class.data_class)
        self.classes = {"model": model_class, "data": data_class}
        description = (
            f"Name a model with --config or --model. The packaged configs are {', '.join(packaged_configs())}."
        )
        with as_usage_errors():
            super().__init__(
                model_class,
                data_class,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_kwargs={"prog": f"roomacoustics {command}", "description": description, "exit_on_error": False},
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--name", type=str | None, help="What the run is called in its folder and in tables.")
        parser.add_argument("--checkpoints", type=Checkpointing, default=Checkpointing())
        parser.add_argument("--wandb", type=Tracking, default=Tracking())
        parser.add_argument("--optimizer", type=OptimizerCallable | None, help="In place of the model's own.")
        parser.add_argument("--lr_scheduler", type=LRSchedulerCallable | None, help="In place of model.schedule.")
        to_resume = "The checkpoint to resume from, or a run for its last."
        to_use = f"A checkpoint, a run, a model folder or {SHIPPED_HELP}. By default the newest run's best."
        parser.add_argument("--ckpt_path", type=str | None, help=to_resume if self.is_fit else to_use)
        parser.add_argument(
            "--init_from", type=str | None, help=f"A model folder, or {SHIPPED_HELP}, for `fit` to start from."
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        known = known_keys(parser)
        settings = self.origin.safe_settings(self.classes, known, self.settings) if self.origin else []
        for place, setting in enumerate(self.settings):
            # If a later setting names another class, this one is kept only if that class takes it too.
            is_outdated = any(later.key == f"{setting.section}.class_path" for later in self.settings[place:])
            if setting.key == "lr_scheduler" and setting.value == "ReduceLROnPlateau":
                # torch and Lightning both have a class of this name, and Lightning's needs a monitor.
                settings.append(Setting(setting.key, "lightning.pytorch.cli.ReduceLROnPlateau"))
                settings.append(Setting("lr_scheduler.monitor", VALIDATION_LOSS))
            elif is_known(setting, known) or not is_outdated:
                settings.append(setting)
        self.config = parse_settings(parser, settings)

    def instantiate_classes(self) -> None:
        """Build nothing."""

    def plain_config(self, **options: bool) -> dict[str, Any]:
        """Give every setting in the form of a config file. The options go to the parser's `dump`."""
        config = yaml.safe_load(self.parser.dump(self.config, **{"skip_unset": False, **options})) or {}
        for section, cls in self.classes.items():
            arguments = config.get(section) or {}
            is_implied = cls is self.classes["model"].data_class  # type: ignore[attr-defined]
            named = {"class_path": f"{cls.__module__}.{cls.__name__}", "init_args": arguments}
            config[section] = arguments if is_implied else named
        is_fine_tuned = self.is_fit and self.origin and self.origin.is_folder
        return {
            key: value for key, value in config.items() if key != "ckpt_path" and (key != "init_from" or is_fine_tuned)
        }


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    """Turn Lightning's refusals of a setting into usage errors. Errors from other code keep their traceback."""
    try:
        yield
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("lightning."):
            raise UsageError(str(error)) from error
        raise


def _quieten() -> None:
    """Silence Lightning's hints and advertisements, which would bury our own messages."""
    disable_possible_user_warnings()
    warnings.filterwarnings("ignore", ".*isinstance.treespec, LeafSpec")
    warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`, callbacks")
    warnings.filterwarnings("ignore", ".*all_gather", FutureWarning)
    for package in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(package).setLevel(logging.WARNING)

"""`roomacoustics fit`."""

from collections.abc import Sequence

from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.console import say
from roomacoustics.training import runs


def run(arguments: Sequence[str]) -> int:
    cli = TrainingCLI("fit", arguments)
    with cli.running():
        cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint)
    checkpoint = runs.best_checkpoint(cli.recorder.folder)
    if not cli.trainer.is_global_zero:
        return 0
    if not cli.recorder.has_started:
        say("Nothing is left to train. Raise --trainer.max_epochs, max_steps or max_time, each a total.")
    elif checkpoint.exists():
        say(f"The best checkpoint is {checkpoint}. `roomacoustics test` scores it.")
    return 0

"""`roomacoustics test`."""

from collections.abc import Sequence

from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.cli.scoring import score


def run(arguments: Sequence[str]) -> int:
    score(TrainingCLI("test", arguments))
    return 0

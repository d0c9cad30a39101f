"""`roomacoustics validate`."""

from collections.abc import Sequence

from roomacoustics.cli.lightning import TrainingCLI
from roomacoustics.cli.scoring import score


def run(arguments: Sequence[str]) -> int:
    score(TrainingCLI("validate", arguments))
    return 0

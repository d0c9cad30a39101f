"""`roomacoustics validate`."""

from collections.abc import Sequence

from roomacoustics.cli.scoring import score


def run(arguments: Sequence[str]) -> int:
    return score("validate", "val", arguments)

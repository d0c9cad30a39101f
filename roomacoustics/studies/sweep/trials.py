"""A sweep's trials, and what each leaves in its folder."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from roomacoustics.errors import UserError
from roomacoustics.files import digest, write_json
from roomacoustics.studies.sweep.design import FOLD, SEED, Overrides, Point

FORMAT_VERSION = 1
OUTCOME, LOG = "trial.json", "log.txt"
_REPEAT_WORDS = {SEED: "seed", FOLD: "fold"}
_MAX_NAME = 80


@dataclass
class Setting:
    """What is trained alike but for the seed and the fold. Several points may come to the same one."""

    points: list[Point]
    arguments: list[str]
    """For `fit`, or under `--ckpt_path` for `validate` and `test`."""
    scoring_arguments: list[str]
    identity: str
    """A hash of all that its scores depend on."""
    clip_s: float
    bit_rate: float

    @property
    def title(self) -> str:
        return self.points[0].title


@dataclass(frozen=True)
class Outcome:
    """Empty but for its `failure` if it has failed."""

    failure: str | None = None
    scores: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """By split, then by name."""
    cost: dict[str, Any] = field(default_factory=dict)
    """That of metrics.json, and `compute_s` for one clip on one core."""
    is_simulated: bool = False


@dataclass(frozen=True)
class Trial:
    setting: Setting
    repeat: Overrides
    folder: Path

    @property
    def title(self) -> str:
        return _title(self.setting, self.repeat)

    def outcome(self) -> Outcome | None:
        """None until it has ended."""
        path = self.folder / OUTCOME
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format_version") != FORMAT_VERSION:
                raise UserError(f"{path}: has a newer format; upgrade roomacoustics")
            return Outcome(**stored)
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"{path}: is not as it was written; remove it, and the trial is scored again") from error

    def is_done(self) -> bool:
        return bool((outcome := self.outcome()) and not outcome.failure)

    def record(self, outcome: Outcome) -> None:
        write_json(self.folder / OUTCOME, {"format_version": FORMAT_VERSION, **asdict(outcome)}, indent=2)


def list_trials(settings: Sequence[Setting], repeats: Sequence[Overrides], folder: Path) -> list[Trial]:
    """Every setting once before any is repeated, so that a sweep that is cut short still covers its axes."""
    # By the hash alone, so that renaming an axis repeats nothing.
    existing = {path.name.rpartition("-")[2]: path for path in folder.glob("*-*") if path.is_dir()}
    trials = []
    for repeat in repeats:
        for setting in settings:
            key = digest([setting.identity, repeat])[:10]
            words = "-".join(re.findall(r"[a-z0-9_.]+", _title(setting, repeat).lower()))[:_MAX_NAME].lstrip(".")
            trials.append(Trial(setting, repeat, existing.get(key, folder / f"{words or 'trial'}-{key}")))
    return trials


def _title(setting: Setting, repeat: Overrides) -> str:
    return ", ".join([setting.title, *(f"{_REPEAT_WORDS[key]} {value}" for key, value in repeat.items())])

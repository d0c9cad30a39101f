"""What a scoring's files say about its clips."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from roomacoustics.data.banks.shards import RECIPE_VERSION
from roomacoustics.data.effects.chain import Chain
from roomacoustics.data.module import RoomDataModule
from roomacoustics.evaluation.results import METRICS_FORMAT_VERSION, Row
from roomacoustics.networks.registry import stored_name
from roomacoustics.version import __version__


def describe_scoring(data: Any, split: str, clip_s: float | None) -> Row:
    """Return the first entries of any model's metrics.json."""
    chain = getattr(data, "chain", None)
    return {
        "format_version": METRICS_FORMAT_VERSION,
        "version": __version__,
        "split": split,
        "clip_s": clip_s,
        "chain": asdict(chain) if isinstance(chain, Chain) and chain != Chain() else None,
    }


def describe_clips(data: Any, split: str, numbers: np.ndarray, rooms: Sequence[str]) -> list[Row]:
    """Return the first cells of each clip's row in predictions.csv.

    Of a data module of the user's own, only the `rooms` that its batches name are known.
    """
    if not isinstance(data, RoomDataModule):
        return [{"clip": number, "rooms": "own", "room": room} for number, room in enumerate(rooms)]
    planner, kind = data.datasets[split].planner, data.recipe.room_kind
    return [{"clip": number, "rooms": kind, **planner[number].description} for number in numbers.tolist()]


def describe_conditions(data: Any, split: str) -> Row:
    """Return what a room model's metrics.json says of its clips."""
    if not isinstance(data, RoomDataModule):
        return {"rooms": "own", "data_class": stored_name(type(data))}
    recipe = data.recipe
    conditions = {"data_recipe": RECIPE_VERSION, "rooms": recipe.room_kind, "sound": recipe.scored_sound}
    if recipe.scored_condition != "plain":
        conditions["condition"] = recipe.scored_condition
    if recipe.snr_while_talking and recipe.scored_condition != "pauses":  # Pauses have that SNR under any setting.
        conditions["snr"] = "while talking"
    if recipe.fold:
        conditions |= {"fold": recipe.fold.number, "folds": recipe.fold.count}
    return conditions | {"recordings": recipe.recordings_digest(data.datasets[split], split)}

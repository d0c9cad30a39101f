"""Reading a sweep file into the combinations of settings that it asks for."""

import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from roomacoustics.errors import require

MAX_TRIALS = 10_000
SEED, FOLD, CONFIG = "seed_everything", "data.fold", "config"
Overrides = dict[str, Any]
"""Values of settings, under the dotted keys that `fit` takes."""

_KEYS = ("base", "settings", "axes", "grid", "seeds", "folds", "scores", "tolerance")
_SECTIONS = ("checkpoints", "data", "model", "trainer", "wandb")
# These settings change only the signal, so a trained model can be swept along them without training.
_CHAIN = "data.chain."
_SIGNAL_KEYS = (_CHAIN, "data.clip_s", "data.hop_s", "data.noises", "data.scored_sound", "data.snrs_db")


@dataclass(frozen=True)
class Point:
    """A choice of one value on each of some axes. The base point has no values."""

    values: dict[str, str] = field(default_factory=dict)
    overrides: Overrides = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ", ".join(f"{axis} = {value}" for axis, value in self.values.items()) or "base"


@dataclass(frozen=True)
class Design:
    base: list[str]
    settings: Overrides
    axes: dict[str, dict[str, Overrides]]
    """The overrides of every value, under the axis's name and then the value's name."""
    is_grid: bool
    seeds: list[int]
    folds: list[int]
    scores: list[str]
    tolerance: float

    @property
    def repeats(self) -> list[Overrides]:
        lists = {key: values for key, values in ((SEED, self.seeds), (FOLD, self.folds)) if values}
        return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]

    def points(self) -> list[Point]:
        """List a grid's every combination or, without a grid, the base and then each value of each axis by itself."""
        sizes = [len(values) for values in self.axes.values()]
        trials = (math.prod(sizes) if self.is_grid else 1 + sum(sizes)) * len(self.repeats)
        require(trials <= MAX_TRIALS, f"it has {trials:,} trials, more than the limit of {MAX_TRIALS:,}")
        if self.is_grid:
            return [
                self._point(dict(zip(self.axes, each, strict=True))) for each in itertools.product(*self.axes.values())
            ]
        return [Point(), *(self._point({axis: value}) for axis, values in self.axes.items() for value in values)]

    def for_trained_model(self) -> "Design":
        """Return the part of the design that needs no training. Its base is the model with its own chain and fold."""
        axes = {
            axis: values
            for axis, values in self.axes.items()
            if all(key.startswith(_SIGNAL_KEYS) for overrides in values.values() for key in overrides)
        }
        require(axes, f"a trained model can only be swept along {', '.join(key.rstrip('.') for key in _SIGNAL_KEYS)}")
        kept = [key for key in self.settings if key.startswith("data.") and not key.startswith((FOLD, _CHAIN))]
        settings = {key: self.settings[key] for key in kept}
        return replace(self, base=[], settings=settings, axes=axes, seeds=[], folds=[])

    def _point(self, values: dict[str, str]) -> Point:
        overrides: Overrides = {}
        for key, setting in (item for axis, value in values.items() for item in self.axes[axis][value].items()):
            require(key == CONFIG or key not in overrides, f"two axes of the grid set {key}; keep it in one")
            overrides[key] = overrides.get(key, []) + _list_of(str, key, setting) if key == CONFIG else setting
        return Point(values, overrides)


def read_design(content: Mapping[str, Any]) -> Design:
    require("axes" in content and "base" in content, "it needs `base`, a training config, and `axes`")
    for key in content:
        require(key in _KEYS, f"unknown key '{key}'; a sweep has {', '.join(_KEYS)}")
    tolerance, is_grid = content.get("tolerance", 0.01), content.get("grid", False)
    # The tolerance is checked as text, because YAML reads 2e-2 as a string.
    require(re.fullmatch(r"\d*\.?\d+(e-?\d+)?", str(tolerance)), "tolerance must be a number such as 0.02")
    require(isinstance(is_grid, bool), "grid must be true or false")
    return Design(
        base=_list_of(str, "base", content["base"]),
        settings=_dotted(_mapping("settings", content.get("settings") or {})),
        axes=_axes(_mapping("axes", content["axes"])),
        is_grid=is_grid,
        seeds=_list_of(int, "seeds", content.get("seeds")),
        folds=_list_of(int, "folds", content.get("folds")),
        scores=_list_of(str, "scores", content.get("scores")),
        tolerance=float(tolerance),
    )


def _axes(given: Mapping[Any, Any]) -> dict[str, dict[str, Overrides]]:
    """Read a sweep's axes. An axis is a setting's key with a list of values, or a name with named sets of settings."""
    require(given, "axes is empty; give one, such as `data.chain.high_hz: [8000, 4000]`")
    axes: dict[str, dict[str, Overrides]] = {}
    for name, values in ((str(name), values) for name, values in given.items()):
        if isinstance(values, Mapping) and name.partition(".")[0] in _SECTIONS and not _are_named_sets(values):
            axes |= _axes(_dotted(values, name))
        elif isinstance(values, Mapping) and values:
            axes[name] = {
                str(value): _dotted(_mapping(f"{name}: {value}", keys or {})) for value, keys in values.items()
            }
        else:
            require(isinstance(values, list) and values, f"axis {name} must be a list of values, such as [1, 2]")
            axes[name] = {_text(value): _dotted({name: value}) for value in values}
    return axes


def _are_named_sets(values: Mapping[Any, Any]) -> bool:
    """Tell whether a mapping holds named sets of settings, and not the nested keys of a config section.

    The axis's name cannot settle this, because an axis may be called `model`, as a section is.
    """
    if not all(keys is None or isinstance(keys, Mapping) for keys in values.values()):
        return False
    return all(str(key).partition(".")[0] in (*_SECTIONS, CONFIG) for keys in values.values() for key in keys or {})


def _dotted(settings: Mapping[Any, Any], above: str = "") -> Overrides:
    flat: Overrides = {}
    for name, value in settings.items():
        key = f"{above}.{name}" if above else str(name)
        flat |= _dotted(value, key) if isinstance(value, Mapping) else {key: value}
    return flat


def _mapping(name: str, value: Any) -> Mapping[Any, Any]:
    require(isinstance(value, Mapping), f"{name} must hold lines of `key: value`")
    return value


def _list_of(kind: type, name: str, value: Any) -> list[Any]:
    values: Sequence[Any] = value if isinstance(value, list) else [] if value is None else [value]
    # A bare `seeds: 3` is refused, because it could mean seed 3 or three seeds.
    is_count = kind is int and type(value) is int
    require(
        all(type(each) is kind for each in values) and not is_count,
        f"{name} must be a list of {'whole numbers, such as [1, 2]' if kind is int else 'names'}",
    )
    return list(dict.fromkeys(values))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)

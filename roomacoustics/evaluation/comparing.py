"""Telling whether runs were scored alike, and by how much their errors differ."""

from collections.abc import Mapping

import numpy as np

from roomacoustics.errors import UserError
from roomacoustics.evaluation.bootstrap import Bootstrap, interval
from roomacoustics.evaluation.results import MIXED_SNR, Results
from roomacoustics.targets import Target

_RESAMPLES = 10_000
_WHAT_A_CLIP_IS = ("room", "response", "speaker", "noise", MIXED_SNR)
_CONDITIONS = {
    "split": "splits",
    "rooms": "kinds of room",
    "clip_s": "clip lengths",
    "sound": "sources",
    "condition": "conditions",
    "snr": "kinds of SNR",
    "chain": "capture chains",
    "data_recipe": "data recipes",
    "data_class": "data modules",
    "folds": "numbers of folds",
    "fold": "folds",
}
_IF_UNSTATED = {"condition": "plain", "snr": "over the whole clip"}
_USUAL_REMEDY = (
    "run `roomacoustics test` on both with the same corpus and data settings, or name the folders of like scorings "
    "(a run means its newest)"
)
_REMEDY_FOR_FOLDS = "give every setting the same folds, and with --apart name the runs of one fold only"


def runs_by_target(runs: Mapping[str, Results]) -> dict[Target, dict[str, Results]]:
    """Return the runs that estimate each target, and refuse them unless they were scored on the same clips."""
    found = {}
    for target in {target.name: target for results in runs.values() for target in results.targets}.values():
        found[target] = {name: run for name, run in runs.items() if target.name in [each.name for each in run.targets]}
        require_alike(found[target], f"their {target.title} does not compare", target)
    return found


def require_alike(runs: Mapping[str, Results], consequence: str, target: Target | None = None) -> None:
    """Refuse runs that were scored under different conditions. Without a target, their folds and clips may differ."""
    (first, reference), *others = runs.items()
    for name, results in others:
        if difference := _difference(reference, results, target):
            cause, remedy = difference
            raise UserError(f"{first} and {name} were scored on different {cause}, so {consequence}; {remedy}")


def paired_difference(reference: Results, other: Results, target: Target) -> tuple[float, list[float] | None]:
    """Return how the other run's error differs from the reference's, and the 95% interval of that difference.

    The difference is a ratio of MeanMult for a logarithmic target, and a change in mean error for any other. Both runs
    get the same resampled rooms, so the difficulty of each room cancels. Each run's seeds are resampled by themselves.
    """
    bootstrap = Bootstrap(reference.clips(target, "room"), reference.clips(target, "fold", 0), _RESAMPLES)

    def mean_errors(results: Results) -> np.ndarray:
        """Return the mean error itself, and then that of each resample."""
        errors, counts = results.labelled(target).errors(), bootstrap.counts(results.seeds)
        sums = [np.bincount(bootstrap.room_of_clip, each) for each in errors.reshape(results.seeds, -1)]
        clips_drawn = counts.sum(1) @ np.bincount(bootstrap.room_of_clip)
        return np.append(errors.mean(), np.tensordot(counts, sums) / clips_drawn)

    changes = mean_errors(other) - mean_errors(reference)
    change, *resampled = (10**changes if target.is_logarithmic else changes).tolist()
    return change, interval(resampled)


def _difference(first: Results, second: Results, target: Target | None) -> tuple[str, str] | None:
    """Return what differs between two scorings, as a plural noun, and the remedy."""
    for key, plural in _CONDITIONS.items():
        if (one := first.metrics.get(key)) != (other := second.metrics.get(key)) and (target or key != "fold"):
            unnamed = _IF_UNSTATED.get(key, "none named")
            cause = f"{plural} ({one or unnamed} and {other or unnamed})"
            return cause, _REMEDY_FOR_FOLDS if key == "fold" else _USUAL_REMEDY
    if target and any(first.clips(target, column) != second.clips(target, column) for column in _WHAT_A_CLIP_IS):
        return "clips", _USUAL_REMEDY
    # Not every scoring has a hash of its recordings.
    if len({each.metrics.get("recordings") for each in (first, second)} - {None}) > 1:
        return "recordings of speech, noise or music", _USUAL_REMEDY
    if not target:
        return None
    if len({each.is_logarithmic for each in first.targets + second.targets if each.name == target.name}) > 1:
        return "scales", _USUAL_REMEDY
    is_alike = np.allclose(first.clips(target, target.name), second.clips(target, target.name), 1e-3, 1e-3)
    return None if is_alike else ("labels", _USUAL_REMEDY)

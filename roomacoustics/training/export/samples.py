"""What a model gathers from labelled clips, on which its calibration is fitted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from roomacoustics.data.clips import ClipDataset
from roomacoustics.data.mixing import Clips, mix
from roomacoustics.estimator.model import CalibratedModel
from roomacoustics.networks.room import to_scale
from roomacoustics.support.console import with_progress
from roomacoustics.training.batches import label_table

_WINDOWS_PER_BATCH = 16


class Sample(NamedTuple):
    """Some clips' labels on each target's scale, their rooms, and the sums that a model gathered from them."""

    labels: dict[str, np.ndarray]
    rooms: np.ndarray
    sums: torch.Tensor

    def misses(self, model: CalibratedModel) -> dict[str, np.ndarray]:
        """Tell by how many half widths each label lies over its estimate. NaN is no label or no answer."""
        centres, widths = (values.numpy().T for values in model.pool_on_scale(self.sums))
        columns = zip(self.labels.items(), centres, widths, strict=True)
        return {name: (labels - centre) / width for (name, labels), centre, width in columns}

    def errors(self, model: CalibratedModel) -> dict[str, np.ndarray]:
        return {name: np.abs(misses) for name, misses in self.misses(model).items()}

    def centres(self, model: CalibratedModel, name: str) -> np.ndarray:
        return model.pool_on_scale(self.sums)[0][:, list(self.labels).index(name)].double().numpy()


@torch.inference_mode()
def sample_batches(model: CalibratedModel, batches: Iterable[Clips]) -> Sample:
    labels, rooms, sums = [], [], []
    for clips in batches:
        labels.append(to_scale(label_table(clips, model.targets), model.targets))
        rooms += clips.rooms
        sums.append(model.state_of(clips.audio.to(model.network.centres.device)))
    columns = dict(zip((target.name for target in model.targets), torch.cat(labels).numpy().T, strict=True))
    return Sample(columns, np.array(rooms), torch.cat(sums).cpu())


def sample_clips(model: CalibratedModel, clips: ClipDataset, description: str) -> Sample:
    size = max(_WINDOWS_PER_BATCH * model.windowing.window_samples // clips.clip_samples, 1)
    batches = [range(len(clips))[start : start + size] for start in range(0, len(clips), size)]
    shown = with_progress(batches, description, len(batches))
    return sample_batches(model, (mix(clips.batch(numbers)) for numbers in shown))


def joined(samples: Sequence[Sample]) -> Sample:
    labels = {name: np.concatenate([each.labels[name] for each in samples]) for name in samples[0].labels}
    return Sample(labels, np.concatenate([each.rooms for each in samples]), torch.cat([each.sums for each in samples]))

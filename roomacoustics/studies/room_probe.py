"""A room model built on the sweeps' own network, so that it can be swept along the same axes as the other tasks."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from roomacoustics.networks.room import FloatLinear, RoomNetwork
from roomacoustics.studies.module import SoundModule
from roomacoustics.studies.networks import SoundNetwork
from roomacoustics.targets import C50, DRR, RT60, VOLUME, Target
from roomacoustics.training.room import RoomModule

# These are the centres and spreads on each target's scale. Volume's spread is wide so that its errors do not drown
# those of the other targets.
_STANDARDS = {RT60.name: (-0.15, 0.3), VOLUME.name: (2.5, 1.5), C50.name: (6.0, 7.0), DRR.name: (0.0, 7.0)}


class RoomProbeNetwork(RoomNetwork):
    default_targets = tuple(_STANDARDS)

    def __init__(self, body: SoundNetwork, targets: Sequence[str | Target] | None = None) -> None:
        super().__init__(targets)
        self.body = body
        self.head = FloatLinear(body.width, len(self.targets))

    def outputs(self, audio: Tensor) -> Tensor:
        return self.head(self.body(audio))

    def standard_for(self, target: Target) -> Target:
        centre, spread = _STANDARDS.get(target.name, (target.centre, target.spread))
        return replace(target, centre=centre, spread=spread)


class RoomProbe(SoundModule, RoomModule):
    """A room model on a `SoundNetwork`. By default it learns RT60, volume, C50 and DRR."""

    network_class = RoomProbeNetwork

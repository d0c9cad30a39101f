"""timm's Muon, at full speed on a CPU that has no instructions for bfloat16."""

import functools
from typing import Any
from unittest import mock

import torch
from timm.optim import muon

from roomacoustics.training.hardware import cpu_has_bfloat16


class Muon(muon.Muon):
    """timm always orthogonalises in bfloat16. A CPU that has to emulate it takes 13 times as long as in float32."""

    def step(self, closure: Any = None) -> Any:
        if cpu_has_bfloat16() or not self.param_groups[0]["params"][0].is_cpu:
            return super().step(closure)
        in_float32 = functools.partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
        with mock.patch.object(muon, "zeropower_via_newtonschulz", in_float32):
            return super().step(closure)

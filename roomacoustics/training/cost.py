"""What a model costs to run on one clip, counted so that any machine gives the same figures."""

import copy
import weakref
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode


def measure_cost(model: nn.Module, samples: int) -> dict[str, int]:
    """Parameters, the multiply-accumulates of matrix products and convolutions, and peak bytes in float32."""
    trainer, model._trainer = getattr(model, "_trainer", None), None  # type: ignore[assignment]
    twin = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    model._trainer = trainer  # type: ignore[assignment]
    weights = [*twin.parameters(), *twin.buffers()]
    operations, memory = FlopCounterMode(display=False), _PeakMemory(weights)
    # The counter cannot see into fused attention or fused recurrent layers.
    with torch.backends.mkldnn.flags(False, allow_tf32=None), sdpa_kernel(SDPBackend.MATH), operations, memory:
        twin(torch.ones(1, samples))
    return {
        "parameters": sum(parameter.numel() for parameter in twin.parameters()),
        "multiply_accumulates": operations.get_total_flops() // 2,
        "peak_bytes": memory.peak_bytes,
    }


class _PeakMemory(TorchDispatchMode):
    """The most bytes that tensors held at once."""

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.peak_bytes = 0
        self._note(weights)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        outputs = operation(*args, **kwargs or {})
        self._note(tree_leaves(outputs))
        return outputs

    def _note(self, values: list[Any]) -> None:
        for storage in (value.untyped_storage() for value in values if isinstance(value, Tensor)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak_bytes = max(self.peak_bytes, sum(self.sizes.values()))

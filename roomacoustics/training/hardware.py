"""The precision that suits the machine, so that one config runs anywhere."""

import torch


def best_precision(accelerator: object, training: bool) -> str:
    """CUDA gets mixed precision. A CPU trains in bfloat16 if it has instructions for it, and scores in float32."""
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    is_cpu = accelerator == "cpu" or (accelerator == "auto" and not torch.backends.mps.is_available())
    return "bf16-mixed" if training and is_cpu and cpu_has_bfloat16() else "32-true"


def cpu_has_bfloat16() -> bool:
    # The public `get_capabilities` is newer than the oldest torch that we support.
    return torch.cpu._is_avx512_bf16_supported()

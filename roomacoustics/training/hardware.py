"""Settings that suit the machine, so that one config runs anywhere."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Mapping every activation afresh can take half of a CPU step.

    This holds for the whole process, so only the command line and the benchmarks call it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def best_precision(accelerator: object, training: bool) -> str:
    """Mixed precision on CUDA. A CPU trains in bfloat16 if it has instructions for it, and scores in float32."""
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    is_cpu = accelerator == "cpu" or (accelerator == "auto" and not torch.backends.mps.is_available())
    return "bf16-mixed" if training and is_cpu and torch.cpu._is_avx512_bf16_supported() else "32-true"

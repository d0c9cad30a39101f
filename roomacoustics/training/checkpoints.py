"""Checkpoint files: their format, and reading and writing them safely."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from roomacoustics.errors import UserError
from roomacoustics.files import atomic_writer

FORMAT_VERSION = 1
KEY = "roomacoustics"
"""Holds `format_version`, `architecture` and, if the command line trained it, the run's `config`."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors and primitives alone: nothing in the file is run."""
    if not path.is_file():
        raise UserError(f"{path}: no such checkpoint; a run keeps its own in its checkpoints folder")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # A damaged file fails in many ways.
        raise UserError(f"{path}: not a checkpoint, damaged, or holds more than weights and settings") from error
    header = checkpoint.get(KEY) if isinstance(checkpoint, Mapping) else None
    if not isinstance(header, Mapping):
        raise UserError(f"{path}: not a roomacoustics checkpoint")
    if header.get("format_version") != FORMAT_VERSION:
        raise UserError(
            f"{path}: has checkpoint format {header.get('format_version')}, and this version reads "
            f"{FORMAT_VERSION}; upgrade roomacoustics"
        )
    return checkpoint


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer moves a file in from the temporary folder, which is a copy across disks."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with atomic_writer(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                # torch buries a failed write under an error of its own.
                if isinstance(error.__context__, OSError):
                    raise error.__context__ from None
                raise

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return torch.load(path, map_location="cpu", weights_only=True)

"""The trainer that the benchmarks time."""

import logging
from typing import Any

from lightning import Trainer
from lightning.fabric.utilities.warnings import disable_possible_user_warnings


def bare_trainer(**settings: Any) -> Trainer:
    """Return a trainer that only trains, with no validation, files or messages."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    disable_possible_user_warnings()
    return Trainer(
        limit_val_batches=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **settings,
    )

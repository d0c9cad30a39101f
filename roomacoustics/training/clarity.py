"""How the networks of Callens and Cernak are set and trained."""

from typing import Any

from roomacoustics.networks.clarity import ClarityNetwork, Variant
from roomacoustics.training.room import RoomModule


class Clarity(RoomModule):
    """RT60, C50, C80 and DRR from MFCCs, each averaged over the octaves from 125 Hz to 4 kHz.

    Args:
        variant: The paper's convolutional `baseline`, or its recurrent `crnn1` or `crnn2`.
        dropout: The share of each convolution's outputs that training drops.
        plateau_patience: Validations without a gain before the rate is halved. The paper's rate is constant, so
            by default its configs stop first.
    """

    network_class = ClarityNetwork

    def __init__(
        self, variant: Variant = "crnn2", dropout: float = 0.1, plateau_patience: int = 15, **kwargs: Any
    ) -> None:
        super().__init__(plateau_patience=plateau_patience, **kwargs)

"""The image networks from timm that serve as backbones."""

from typing import Any

import timm

from roomacoustics.errors import UsageError, UserError


def create_backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """Create one of timm's networks without its classifier."""
    # Only timm's own names are taken, since "hf-hub:..." would fetch whatever a checkpoint asks for.
    if ":" in name or not timm.is_model(name):
        raise UsageError(f"backbone '{name}' is not a timm model; try vit_tiny_patch16_224")
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:  # The hub's client raises many kinds of error.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if not pretrained:
            raise UsageError(f"backbone '{name}': {reason}") from error
        raise UserError(
            f"the pretrained weights of {name} cannot be had ({reason}); connect to huggingface.co, or train from "
            "scratch with --model.pretrained false"
        ) from error

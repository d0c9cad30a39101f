"""The audio spectrogram transformer: a timm ViT over overlapping patches of the feature block."""

from typing import Any

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from roomacoustics.errors import UsageError, require
from roomacoustics.networks.backbones import create_backbone
from roomacoustics.networks.paper import PaperNetwork

BASE_BACKBONE = "vit_base_patch16_224.augreg2_in21k_ft_in1k"


class ASTNetwork(PaperNetwork):
    """The paper's audio spectrogram transformer, from waveform to prediction."""

    def __init__(
        self,
        backbone: str = BASE_BACKBONE,
        frequency_stride: int = 14,
        time_stride: int = 10,
        depth: int | None = None,
        patch_frames: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        body = SpectrogramTransformer(*self.feature_shape, backbone, frequency_stride, time_stride, depth, patch_frames)
        self.attach(body, bounded=True)


class SpectrogramTransformer(nn.Module):
    """A transformer that maps features, (batch, rows, frames), to the [CLS] embedding, (batch, width).

    It takes any number of frames that fills a patch. It starts with random weights, which `load_imagenet_weights`
    replaces.
    """

    def __init__(
        self,
        rows: int = 30,
        frames: int = 1997,
        backbone: str = BASE_BACKBONE,
        frequency_stride: int = 14,
        time_stride: int = 10,
        depth: int | None = None,
        patch_frames: int | None = None,
    ) -> None:
        super().__init__()
        vit = _create_vit(backbone, pretrained=False)
        patch_rows = vit.patch_embed.patch_size[0]
        # Version 0.3.1 had no `patch_frames` and allowed a stride longer than the patch. Its models must still open.
        if patch_frames is None:
            patch_frames = patch_rows
        else:
            require(time_stride <= patch_frames, "model.time_stride exceeds model.patch_frames, and would skip frames")
        require(rows >= patch_rows, f"{backbone} needs {patch_rows} feature rows or more")
        require(patch_frames <= frames, f"a patch is longer than the {frames} frames; lower model.patch_frames")
        require(min(frequency_stride, time_stride) > 0, "the strides must be 1 or more")
        require(depth is None or 0 < depth <= len(vit.blocks), f"depth must be from 1 to {len(vit.blocks)}")
        self.backbone = backbone
        self.width: int = vit.embed_dim
        self.min_frames: int = patch_frames
        self.patches = nn.Conv2d(1, self.width, (patch_rows, patch_frames), (frequency_stride, time_stride))
        grid = ((rows - patch_rows) // frequency_stride + 1, (frames - patch_frames) // time_stride + 1)
        self.positions = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, self.width, *grid), std=0.02))
        self.class_token = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, 1, self.width), std=0.02))
        self.blocks = vit.blocks[:depth]
        self.norm = vit.norm

    def forward(self, features: Tensor) -> Tensor:
        patches = self.patches(features[:, None])
        # Fused attention is faster everywhere but in bfloat16 on a CPU, where it takes three times as long.
        for block in self.blocks:
            block.attn.fused_attn = not (patches.is_cpu and patches.dtype == torch.bfloat16)
        tokens = (patches + _resize(self.positions, patches.shape[2:])).flatten(2).mT
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], 1)
        return self.norm(self.blocks(tokens)[:, 0])

    @torch.no_grad()
    def load_imagenet_weights(self) -> None:
        """Load the backbone's ImageNet weights, adapted to spectrograms.

        The colour kernels are averaged, and the position grid is cut along frequency and stretched along time. A
        kernel that is stretched to a longer patch keeps its response to a steady input.
        """
        vit = _create_vit(self.backbone, pretrained=True)
        kernels = vit.patch_embed.proj.weight.mean(1, keepdim=True)
        stretched = _resize(kernels, self.patches.weight.shape[2:])
        self.patches.weight.copy_(stretched * kernels.shape[3] / stretched.shape[3])
        self.patches.bias.copy_(vit.patch_embed.proj.bias)  # type: ignore[union-attr]
        self.class_token.copy_(vit.cls_token + vit.pos_embed[:, :1])
        grid = vit.pos_embed[:, 1:].mT.unflatten(2, vit.patch_embed.grid_size)
        rows = self.positions.shape[2]
        first = max((grid.shape[2] - rows) // 2, 0)
        self.positions.copy_(_resize(grid[:, :, first : first + rows], self.positions.shape[2:]))
        self.blocks.load_state_dict(vit.blocks[: len(self.blocks)].state_dict())
        self.norm.load_state_dict(vit.norm.state_dict())


def _create_vit(backbone: str, pretrained: bool) -> Any:
    vit = create_backbone(backbone, pretrained)
    is_plain = type(vit) is VisionTransformer and vit.num_prefix_tokens == 1 and vit.cls_token is not None
    if not is_plain or vit.no_embed_class or not isinstance(vit.norm_pre, nn.Identity):
        raise UsageError(f"backbone '{backbone}' is not a plain ViT with a class token")
    return vit


def _resize(images: Tensor, shape: torch.Size) -> Tensor:
    return images if images.shape[2:] == shape else functional.interpolate(images, shape, mode="bilinear")

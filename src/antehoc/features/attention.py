"""Attention in bf16 on a CPU, where a softmax takes nearly as long as the two products around it."""

import math

from timm.layers import Attention
from torch import Tensor

from antehoc.features.backbone import Backbone
from antehoc.features.transformer import is_plain

LARGEST_TOTAL = 1e30  # of a query's weights: it leaves the values room below bf16's largest number


class QuickAttention(Attention):
    """Its logits are taken from the class token's, which is never masked, in place of the largest.

    That saves a pass over them. It also keeps those that matter near 0, where bf16 is finest.
    """

    def forward(self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False) -> Tensor:
        queries, keys, values = self.qkv(x).unflatten(2, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys = self.q_norm(queries), self.k_norm(keys)
        keys = (keys - keys[:, :, :1]).mul_(self.scale / math.log(2)).mT.contiguous()

        def logits() -> Tensor:
            products = queries @ keys
            return products if attn_mask is None else products.add_(attn_mask)

        weights = logits().exp2_()
        totals = weights.sum(3, keepdim=True)
        if totals.max() > LARGEST_TOTAL:
            weights = logits()
            totals = weights.sub_(weights.amax(3, keepdim=True)).exp2_().sum(3, keepdim=True)
        gathered = (weights @ values).div_(totals)
        return self.proj(self.norm(gathered.transpose(1, 2).flatten(2)))


def quicken_attention(backbone: Backbone) -> None:
    """For a frozen copy."""
    backbone.unfuse_attention()
    if is_plain(backbone.body):
        for module in backbone.body.get_submodule("blocks").modules():
            if type(module) is Attention and getattr(module, "gate", None) is None:
                module.__class__ = QuickAttention

"""What a plain vision transformer can do beyond any backbone: leave patches out, and say where it looks."""

import math
from typing import Any

import torch
from timm.layers import Attention, PatchEmbed
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

TOKEN_STEP = 8  # oneDNN prepares a kernel for each length that it meets
UNSEEN = -1e4  # added to the attention logits of a token that is left out


def is_plain(body: nn.Module) -> bool:
    """Whether it is timm's own transformer, with a class token and standard blocks."""
    if type(body) is not VisionTransformer or type(body.patch_embed) is not PatchEmbed:
        return False
    last = body.blocks[-1]
    return body.cls_token is not None and type(last) is Block and isinstance(last.attn, Attention)


def on_shown(vit: Any, images: Tensor, shown: Tensor) -> Tensor:
    """All tokens, (images, tokens, width). No token attends to a patch that is not `shown`.

    Those patches' own tokens mean nothing, and are not even computed unless the graph must be fixed.
    """
    tokens = _embed(vit, images)
    shown = torch.cat([torch.ones_like(shown[:, :1]).expand(-1, vit.num_prefix_tokens), shown], 1)
    if torch.compiler.is_compiling():
        return _blocks(vit, tokens, shown)
    length = TOKEN_STEP * math.ceil(int(shown.sum(1).max()) / TOKEN_STEP)
    kept = shown.byte().argsort(dim=1, descending=True, stable=True)[:, :length]
    places = kept[..., None].expand(-1, -1, tokens.shape[2])
    output = _blocks(vit, tokens.gather(1, places), shown.gather(1, kept))
    return output.new_zeros(tokens.shape).scatter(1, places, output)


def class_attention(vit: Any, images: Tensor) -> Tensor:
    """How much the class token attends to each patch in the last block, (images, patches)."""
    last = vit.blocks[-1]
    inputs = last.norm1(vit.blocks[:-1](_embed(vit, images)))
    query, keys, _ = last.attn.qkv(inputs).unflatten(2, (3, last.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
    logits = last.attn.q_norm(query[:, :, :1]) @ last.attn.k_norm(keys).mT * last.attn.scale
    return logits.float().softmax(-1).mean((1, 2))[:, vit.num_prefix_tokens :]


def _embed(vit: Any, images: Tensor) -> Tensor:
    return vit.norm_pre(vit._pos_embed(vit.patch_embed(images)))


def _blocks(vit: Any, tokens: Tensor, shown: Tensor) -> Tensor:
    mask = (UNSEEN * (~shown)[:, None, None]).to(tokens.dtype)
    for block in vit.blocks:
        tokens = block(tokens, attn_mask=mask)
    return vit.norm(tokens)

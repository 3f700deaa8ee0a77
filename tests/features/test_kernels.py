"""The CPU's own kernels give what PyTorch's plain ones do."""

from copy import deepcopy

import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from timm.layers import Attention

from antehoc.features.attention import QuickAttention
from antehoc.features.transformer import UNSEEN
from antehoc.features.units import cosines_with


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0.0, 1.0, 10.0, 60.0]), st.booleans())
@example(0, 60.0, False)  # logits of thousands, whose powers overflow
@example(0, 60.0, True)
@torch.no_grad()
def test_attention_is_a_softmax_for_logits_of_any_size(seed, size, is_masked):
    torch.manual_seed(seed)
    plain = Attention(32, 4, qkv_bias=True).double()
    quick, tokens = deepcopy(plain), size * torch.randn(3, 10, 32, dtype=torch.double)
    quick.__class__ = QuickAttention
    is_hidden = (torch.rand(3, 1, 1, 10) < 0.5) & (torch.arange(10) > 0)
    mask = UNSEEN * is_hidden.double() if is_masked else None
    torch.testing.assert_close(quick(tokens, attn_mask=mask), plain(tokens, attn_mask=mask))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 3), st.integers(0, 40), st.booleans(), st.booleans())
def test_cosines_are_the_plain_product_in_any_layout(images, count, is_strided, is_tuned):
    units, directions = torch.randn(images, 7, 16), torch.randn(count, 16)
    if is_strided:
        units, directions = units.mT.contiguous().mT, directions.T.contiguous().T
    cosines = cosines_with(units, directions.requires_grad_(is_tuned))
    torch.testing.assert_close(cosines, units @ directions.T, atol=1e-4, rtol=1e-4)
    assert cosines.requires_grad == is_tuned

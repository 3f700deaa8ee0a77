"""The sparse gradient of each direction's best cosine."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from antehoc.methods.parts.best_cosines import best_cosines


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 5), st.integers(1, 9), st.integers(1, 40), st.booleans())
def test_it_has_the_values_and_the_gradient_of_the_plain_maximum(images, patches, count, in_bf16):
    torch.manual_seed(images)
    units = torch.randn(images, patches, 8) * 3 ** torch.arange(patches)[:, None]  # so that none tie in bf16
    directions, pull = torch.randn(count, 8, requires_grad=True), torch.randn(images, count)
    with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
        units = units.bfloat16() if in_bf16 else units
        ours, plain = best_cosines(units, directions), (units @ directions.T).max(1).values
    torch.testing.assert_close(ours, plain)
    got, wanted = (torch.autograd.grad(each, directions, pull.to(each))[0] for each in (ours, plain))
    assert (got - wanted).abs().max() <= (0.02 if in_bf16 else 1e-5) * wanted.abs().max()

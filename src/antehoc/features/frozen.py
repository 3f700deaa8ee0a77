"""A backbone's copy for inference, in the device's fastest number format, layout and kernels."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from antehoc.features.attention import quicken_attention
from antehoc.features.backbone import Backbone
from antehoc.system.devices import has_native_bf16, has_onednn


class PackedLinear(nn.Linear):
    """Computed by oneDNN, on weights that are laid out for it once.

    PyTorch lays them out anew at each call, and gives fp32 to MKL, which is slow on other CPUs than Intel's.
    """

    _packed: Tensor | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight)
        inputs = input.to(self.weight.dtype).reshape(-1, self.in_features)
        outputs = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self.bias, "none", [], "")
        return outputs.view(*input.shape[:-1], self.out_features)


def frozen_copy(source: Backbone, device: torch.device, dtype: torch.dtype) -> Backbone:
    """`source` stays as it is. Weights that have the number format already are shared with it."""
    converted = {
        id(weight): nn.Parameter(weight.detach().to(dtype), requires_grad=False)
        for module in source.modules()
        if not isinstance(module, nn.modules.batchnorm._BatchNorm)  # its statistics need fp32
        for weight in module.parameters(recurse=False)
    }
    backbone = deepcopy(source, converted).eval()
    if device.type == "cpu" and dtype == torch.bfloat16:
        quicken_attention(backbone)
    if device.type == "cpu" and has_onednn() and (dtype == torch.float32 or has_native_bf16(device)):
        for module in backbone.modules():
            if type(module) is nn.Linear:
                module.__class__ = PackedLinear
    return backbone.channels_last()

"""Which device and number format to compute with."""

import torch

from antehoc.config import Hardware
from antehoc.errors import AntehocError


def pick_device(hardware: Hardware) -> torch.device:
    """The requested kind of device, or the best one present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if hardware.accelerator == "auto":
        return torch.device(next(kind for kind, found in present.items() if found))
    if not present[hardware.accelerator]:
        raise AntehocError(f"PyTorch finds no {hardware.accelerator} device here. Leave --accelerator out.")
    return torch.device(hardware.accelerator)


def pick_dtype(hardware: Hardware, device: torch.device) -> torch.dtype:
    """bf16 where the device has it natively; emulated, it is many times slower than fp32."""
    bf16 = has_native_bf16(device) if hardware.precision == "auto" else hardware.precision == "bf16"
    return torch.bfloat16 if bf16 else torch.float32


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN and ATen can each be capped below what the processor offers, so all three are asked.
    return (
        device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def has_amx() -> bool:
    """Whether the CPU has Intel's matrix units."""
    return torch.cpu._is_amx_tile_supported()

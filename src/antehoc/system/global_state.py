"""Leaving the caller's process as it was found."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def state_restored() -> Iterator[None]:
    """Put back the random generators and cuDNN's mode, which training and its libraries change."""
    python_state, benchmark = random.getstate(), torch.backends.cudnn.benchmark
    device_type = "mps" if torch.backends.mps.is_available() else "cuda"
    devices = range(torch.get_device_module(device_type).device_count())
    try:
        with torch.random.fork_rng(devices, device_type=device_type):
            yield
    finally:
        random.setstate(python_state)
        torch.backends.cudnn.benchmark = benchmark

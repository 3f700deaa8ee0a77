import mmap
import platform
from pathlib import Path

import pytest
import torch

from antehoc.system.heap import freed_memory_kept

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it tunes glibc's allocator")

MEGABYTE = 1 << 20


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / MEGABYTE


def test_memory_is_kept_within_the_block_and_returned_after_it():
    with freed_memory_kept():
        large = torch.ones(400 * MEGABYTE, dtype=torch.uint8)
        holding = resident_megabytes()
        del large
        assert resident_megabytes() > holding - 100
    assert resident_megabytes() < holding - 300

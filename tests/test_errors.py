import re
import tomllib
from pathlib import Path

import pytest

from antehoc.errors import AntehocError, import_extra, is_out_of_memory

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
        "MPS backend out of memory",
        "std::bad_alloc",
        "bad allocation",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "[WinError 8] Not enough memory resources are available to process this command",
    ],
)
def test_running_out_of_memory_is_recognised_on_every_system(message):
    assert is_out_of_memory(RuntimeError(message))
    assert not is_out_of_memory(RuntimeError("an illegal memory access was encountered"))


def test_a_missing_extra_comes_with_a_command_that_works_in_a_clone():
    with pytest.raises(AntehocError, match=re.escape('pip install ".[heif]"')):
        import_extra("no_such_module", "heif")


def test_every_extra_that_the_package_asks_for_exists():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r'import_extra\([^,]+, "(\w+)"\)', source)) <= set(extras)

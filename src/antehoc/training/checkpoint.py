"""The state of an unfinished training after an epoch, in one file."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from antehoc.errors import AntehocError
from antehoc.system.files import write
from antehoc.system.tensors import checksum
from antehoc.training.history import Epoch

CHECKSUM_LENGTH = 32  # torch.load does not notice a changed byte


@dataclass
class Checkpoint:
    """What the loop remembers beside the weights and the optimiser."""

    history: list[Epoch] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def write_checkpoint(
    path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, state: Checkpoint
) -> None:
    saved = {"module": module.state_dict(), "optimizer": optimizer.state_dict(), "best": state.best}
    content = io.BytesIO()
    torch.save(saved | {"history": [asdict(epoch) for epoch in state.history]}, content)
    write(path, checksum(content.getvalue()).encode() + content.getvalue())


def read_checkpoint(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer) -> Checkpoint:
    """Restore `module` and `optimizer`, and return the rest."""
    stored = path.read_bytes()
    content = stored[CHECKSUM_LENGTH:]
    if checksum(content).encode() != stored[:CHECKSUM_LENGTH]:
        raise AntehocError(f"{path} is damaged. Delete it to train from the first epoch again.")
    saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    module.load_state_dict(saved["module"])
    optimizer.load_state_dict(saved["optimizer"])
    return Checkpoint([Epoch(**epoch) for epoch in saved["history"]], saved["best"])

"""The state of an unfinished training after an epoch, in one file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from antehoc.errors import AntehocError
from antehoc.system.files import write
from antehoc.system.tensors import checksum, from_bytes, to_bytes
from antehoc.training.history import Epoch

CHECKSUM_LENGTH = 32


@dataclass
class Checkpoint:
    """What the loop remembers beside the weights and the optimiser."""

    history: list[Epoch] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def write_checkpoint(
    path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, state: Checkpoint
) -> None:
    history = bytearray(json.dumps([asdict(epoch) for epoch in state.history]).encode())
    sections = {"module": module.state_dict(), "best": state.best}
    sections |= {str(index): moments for index, moments in optimizer.state_dict()["state"].items()}
    tensors = {
        f"{section}/{name}": value for section, held in sections.items() for name, value in held.items()
    }
    content = to_bytes(tensors | {"history/json": torch.frombuffer(history, dtype=torch.uint8)})
    write(path, checksum(content).encode() + content)


def read_checkpoint(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer) -> Checkpoint:
    """Restore `module` and `optimizer`, and return the rest."""
    stored = path.read_bytes()
    content = stored[CHECKSUM_LENGTH:]
    if checksum(content).encode() != stored[:CHECKSUM_LENGTH]:
        raise AntehocError(f"{path} is damaged. Delete it to train from the first epoch again.")
    sections: dict[str, dict[str, Tensor]] = {"best": {}}
    for key, value in from_bytes(content).items():
        section, _, name = key.partition("/")
        sections.setdefault(section, {})[name] = value
    module.load_state_dict(sections["module"])
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    # Fused optimisers walk memory in order, so each moment takes its weight's layout again.
    moments = {
        index: {
            name: torch.empty_like(weight).copy_(value) if value.ndim == 4 else value
            for name, value in sections[str(index)].items()
        }
        for index, weight in enumerate(weights)
        if str(index) in sections
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    history = [Epoch(**epoch) for epoch in json.loads(sections["history"]["json"].numpy().tobytes())]
    return Checkpoint(history, sections["best"])

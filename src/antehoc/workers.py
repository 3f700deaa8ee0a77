"""One or several processes that share the work of a run."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import distributed, nn

from antehoc.config import Hardware
from antehoc.errors import AntehocError
from antehoc.nn.devices import pick_device, pick_dtype
from antehoc.progress import log

if TYPE_CHECKING:
    from lightning_fabric import Fabric

COMPILERS = (os.getenv("CXX", "c++"), "g++", "clang++", "cl")

Item = TypeVar("Item")
Result = TypeVar("Result")


def is_leader() -> bool:
    """Whether this is the one process that writes and prints."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


class Workers:
    """The device of this process, and its place among the others.

    Fabric takes seconds to import, so it comes in only for several processes or a learning backbone.
    """

    def __init__(self, hardware: Hardware, *, alone: bool = False) -> None:
        """`alone` ignores torchrun and SLURM, for work that each process asks for by itself."""
        self.hardware = hardware
        self.device = pick_device(hardware)
        self.dtype = pick_dtype(hardware, self.device)
        started = 1 if alone else int(os.getenv("WORLD_SIZE") or os.getenv("SLURM_STEP_NUM_TASKS") or 1)
        nodes = int(os.getenv("GROUP_WORLD_SIZE") or os.getenv("SLURM_STEP_NUM_NODES") or 1)
        self._per_node = 1 if alone else hardware.devices or max(started // nodes, 1)
        self._nodes = max(started // self._per_node, 1)
        self.count = self._per_node * self._nodes
        self.rank = 0
        present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(self.device.type, self._per_node)
        if self._per_node > present:
            raise AntehocError(f"--devices is {self._per_node}, but this machine has {present}.")
        if hardware.compile and not any(map(shutil.which, COMPILERS)):
            raise AntehocError("--compile needs a C++ compiler. Install one, or leave the option out.")

    def launch(self) -> None:
        """Start or join the other processes. Fabric starts them by running this program again."""
        if self.count > 1:
            self.fabric.launch()
            self.device, self.rank = self.fabric.device, self.fabric.global_rank
            self.barrier()
            if self.rank:
                log.setLevel("ERROR")

    @cached_property
    def fabric(self) -> "Fabric":
        from lightning_fabric import Fabric
        from lightning_fabric.plugins.environments import LightningEnvironment

        if self.count == 1:
            return Fabric(accelerator=self.device.type, devices=1, plugins=[LightningEnvironment()])
        return Fabric(
            accelerator=self.device.type,
            devices=self._per_node,
            num_nodes=self._nodes,
            strategy="ddp_find_unused_parameters_true",  # a user's backbone may carry an idle head
        )

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def share(self, items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]]) -> list[Result]:
        """Have each process do `work` on a run of the items; all get all the results, in order.

        Nothing is padded, so every item counts once.
        """
        start, stop = (len(items) * place // self.count for place in (self.rank, self.rank + 1))
        return [result for part in self.gather(work(items[start:stop])) for result in part]

    def gather(self, value: Item) -> list[Item]:
        """Every process's `value`. Tensors in it must be on the CPU."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def agree(self, module: nn.Module) -> None:
        """Give every process the leader's weights, where each has fitted its own copy."""
        if self.count > 1:
            state = {name: value.cpu() for name, value in module.state_dict().items()}
            module.load_state_dict(self.fabric.broadcast(state))

    def barrier(self) -> None:
        if self.count > 1:
            self.fabric.barrier()

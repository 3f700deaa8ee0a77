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
from antehoc.system.devices import pick_device, pick_dtype
from antehoc.system.progress import log

if TYPE_CHECKING:
    from lightning_fabric import Fabric
    from lightning_fabric.plugins import ClusterEnvironment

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
        self._nodes, self._per_node = (1, 1) if alone else _layout(hardware.devices)
        self.count = self._per_node * self._nodes
        self.rank = 0
        present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(self.device.type, self._per_node)
        if self._per_node > present:
            raise AntehocError(
                f"{self._per_node} processes need a GPU each, but this one sees {present}. Start fewer "
                "(--devices), or under SLURM ask for the GPUs with --gpus-per-node."
            )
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
            plugins=[self._cluster()],
            strategy="ddp_find_unused_parameters_true",  # a user's backbone may carry an idle head
        )

    def _cluster(self) -> "ClusterEnvironment":
        """Left to choose, Fabric would take every process in a SLURM job for one of srun's tasks."""
        from lightning_fabric.plugins import environments

        if environments.TorchElasticEnvironment.detect():
            return environments.TorchElasticEnvironment()
        if _srun_tasks() == 1:
            return environments.LightningEnvironment()
        # Fabric reads the shape of the job, of which this srun may use only a part.
        os.environ["SLURM_NTASKS"] = str(self.count)
        os.environ["SLURM_NTASKS_PER_NODE"] = str(self._per_node)
        os.environ["SLURM_NNODES"] = str(self._nodes)
        if "SLURM_STEP_NODELIST" in os.environ:
            os.environ["SLURM_NODELIST"] = os.environ["SLURM_STEP_NODELIST"]
        return environments.SLURMEnvironment()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def share(self, items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]]) -> list[Result]:
        """Have each process do `work` on a run of the items; all get all the results, in order.

        Nothing is padded, so every item counts once.
        """
        start, stop = (len(items) * place // self.count for place in (self.rank, self.rank + 1))
        return [result for part in self.all_gather(work(items[start:stop])) for result in part]

    def all_gather(self, value: Item) -> list[Item]:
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


def _layout(devices: int | None) -> tuple[int, int]:
    """How many nodes take part, and how many processes on each."""
    if (started := _srun_tasks()) > 1:
        nodes = int(os.getenv("SLURM_STEP_NUM_NODES") or 1)
        if started % nodes or "," in os.getenv("SLURM_STEP_TASKS_PER_NODE", ""):
            raise AntehocError(
                f"srun spread {started} tasks unevenly over {nodes} nodes. Give it --ntasks-per-node."
            )
    else:
        started = int(os.getenv("WORLD_SIZE") or 1)
        nodes = int(os.getenv("GROUP_WORLD_SIZE") or max(started // (devices or started), 1))
    if started > 1 and devices not in (None, started // nodes):
        raise AntehocError(
            f"--devices is {devices}, but srun or torchrun started {started // nodes} on each node. "
            "Leave --devices out, and have the launcher start one process for each device."
        )
    return nodes, devices or started // nodes


def _srun_tasks() -> int:
    """How many copies of this program srun started. The tasks that a job has only reserved do not count."""
    if "LOCAL_RANK" in os.environ:  # torchrun or Fabric started this one
        return 1
    # What is typed in the shell of `srun --pty` inherits its variables, and so does a further srun.
    in_shell = "SLURM_PTY_PORT" in os.environ or os.getenv("SLURM_JOB_NAME") == "bash"
    if not in_shell or os.getenv("SLURM_TASK_PID") == str(os.getpid()):
        return int(os.getenv("SLURM_STEP_NUM_TASKS") or 1)
    if int(os.getenv("SLURM_PROCID") or 0):
        raise AntehocError(
            "srun started this task through a shell, so the first task works alone. "
            "Give srun the command itself, or put `exec` before it in your script."
        )
    return 1

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import antehoc
from antehoc.config import Hardware
from antehoc.system.workers import Workers

FINETUNE = {"method": "sarkar", "epochs": 3, "tune": "finetune", "augment": False}
CHILD = {"WORLD_SIZE": "2", "LOCAL_RANK": "1"}
TORCHRUN = {
    "TORCHELASTIC_RUN_ID": "1",
    "WORLD_SIZE": "8",
    "GROUP_WORLD_SIZE": "2",
    "RANK": "0",
    "LOCAL_RANK": "0",
}


def slurm(**variables):
    first_task = {"JOB_NAME": "job", "NNODES": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0, "TASK_PID": 1}
    return {f"SLURM_{name}": str(value) for name, value in (first_task | variables).items()}


def srun(tasks, nodes=1, **variables):
    return slurm(**{"NTASKS": tasks, "NNODES": nodes} | variables, STEP_NUM_TASKS=tasks, STEP_NUM_NODES=nodes)


def by_option(port):
    """Each launcher gives, for each process to start, its words around the command and its environment."""
    return [([], ["--devices", "2"], {})]


def by_option_in_sbatch(port):
    return [([], ["--devices", "2"], slurm(NTASKS=1))]


def by_torchrun(port):
    """Two nodes of one process each."""
    torchrun = f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port} --node-rank"
    return [([*torchrun.split(), node], [], {}) for node in "01"]


def by_slurm(port):
    """The variables that `srun -n 2` sets, where it lands on two nodes."""
    shared = {"SLURM_JOB_NAME": "antehoc", "SLURM_LOCALID": "0"}
    shared |= dict.fromkeys(
        ("SLURM_NTASKS", "SLURM_NNODES", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES"), "2"
    )
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    return [([], [], shared | {"SLURM_PROCID": node, "SLURM_NODEID": node}) for node in "01"]


def launch(launcher, *arguments):
    """What all the processes print."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def run(process):
        before, after, environment = process
        line = [sys.executable, *before, "-m", "antehoc", *map(str, arguments), *after]
        environment = os.environ | environment | {"OMP_NUM_THREADS": "1"}
        return subprocess.run(line, capture_output=True, text=True, env=environment, timeout=300)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, launcher(port)))
    assert not any(each.returncode for each in results), [each.stderr for each in results]
    return "".join(each.stdout for each in results)


@pytest.mark.parametrize(
    ("launcher", "options"),
    [(by_option_in_sbatch, {}), (by_option, FINETUNE), (by_torchrun, {}), (by_slurm, {})],
)
def test_two_processes_match_one_count_each_image_once_and_write_once(
    trained, creatures, quick, tmp_path, launcher, options
):
    flags = [f"--{name}={value}" if value else f"--no-{name}" for name, value in (quick | options).items()]
    printed = launch(
        launcher, "train", creatures, "--out", tmp_path, "--accelerator", "cpu", "--json", *flags
    )
    # In older PyTorch, Gloo reports its connections on standard output.
    (figures,) = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    assert figures["images"] == sum(count for *_, count in figures["confusion"]) == 40
    assert figures["accuracy"] == pytest.approx(antehoc.load(tmp_path).evaluate().accuracy, abs=0.03)
    assert figures["accuracy"] >= trained(**options).test_figures.accuracy - 0.15
    assert not (tmp_path / ".unfinished").exists()


@pytest.mark.parametrize(
    ("variables", "devices", "count", "started"),
    [
        pytest.param(slurm(NTASKS=1), 4, 4, False, id="sbatch -n 1"),
        pytest.param(slurm(NTASKS=8, NNODES=2), None, 1, False, id="sbatch -n 8, no srun"),
        pytest.param(slurm(NTASKS=8, NTASKS_PER_NODE=8), 2, 2, False, id="the same with devices"),
        pytest.param(slurm(NTASKS=8, JOB_NAME="interactive"), 2, 2, False, id="salloc"),
        pytest.param(srun(1), 2, 2, False, id="srun -n 1"),
        pytest.param(srun(2), None, 2, True, id="srun -n 2"),
        pytest.param(srun(4, 2), 2, 4, True, id="srun -N 2 -n 4"),
        pytest.param(srun(2, NNODES=4, NTASKS_PER_NODE=8), None, 2, True, id="srun in part of a job"),
        pytest.param(srun(2, JOB_NAME="interactive"), None, 2, True, id="srun under salloc"),
        pytest.param(srun(8, JOB_NAME="bash"), None, 1, False, id="srun --pty bash"),
        pytest.param(srun(8, 2, PTY_PORT=4000), 2, 2, False, id="srun -J job --pty zsh"),
        pytest.param(srun(2, PTY_PORT=4000, TASK_PID=os.getpid()), None, 2, True, id="srun in that shell"),
        pytest.param(srun(8, 2, PTY_PORT=4000) | CHILD, 2, 2, True, id="Fabric's child in that shell"),
        pytest.param(srun(2, 2) | TORCHRUN, None, 8, True, id="srun torchrun"),
    ],
)
def test_only_the_tasks_that_srun_started_count(monkeypatch, variables, devices, count, started):
    monkeypatch.setattr(os, "environ", dict(os.environ) | variables)
    workers = Workers(Hardware(accelerator="cpu", devices=devices))
    assert workers.count == count
    if count > 1:
        strategy = workers.fabric.strategy
        strategy.cluster_environment.validate_settings(strategy.num_processes, strategy.num_nodes)
        assert strategy.cluster_environment.creates_processes_externally == started


@pytest.mark.parametrize(
    ("variables", "devices", "way_out"),
    [
        (srun(2), 4, "Leave --devices out"),
        (TORCHRUN, 2, "Leave --devices out"),
        (srun(3, 2), None, "--ntasks-per-node"),
        (srun(8, 2, STEP_TASKS_PER_NODE="5,3"), None, "--ntasks-per-node"),
        (srun(2, JOB_NAME="bash", PROCID=1), None, "exec"),
    ],
)
def test_a_launch_that_cannot_work_is_explained(monkeypatch, variables, devices, way_out):
    monkeypatch.setattr(os, "environ", dict(os.environ) | variables)
    with pytest.raises(antehoc.AntehocError, match=way_out):
        Workers(Hardware(accelerator="cpu", devices=devices))

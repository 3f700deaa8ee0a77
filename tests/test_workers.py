import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import antehoc

FINETUNE = {"method": "sarkar", "epochs": 6, "tune": "finetune", "augment": False}


def by_option(port):
    """Each launcher gives, for each process to start, its words around the command and its environment."""
    return [([], ["--devices", "2"], {})]


def by_torchrun(port):
    """Two nodes of one process each."""
    torchrun = f"-m torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --master-port {port} --node-rank"
    return [([*torchrun.split(), node], [], {}) for node in "01"]


def by_slurm(port):
    """The variables that `srun --nodes 2 --ntasks-per-node 1` sets."""
    shared = {"SLURM_JOB_NAME": "antehoc", "SLURM_NTASKS_PER_NODE": "1", "SLURM_LOCALID": "0"}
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
    ("launcher", "options"), [(by_option, {}), (by_option, FINETUNE), (by_torchrun, {}), (by_slurm, {})]
)
def test_two_processes_match_one_count_each_image_once_and_write_once(
    trained, creatures, quick, tmp_path, launcher, options
):
    flags = [f"--{name}={value}" if value else f"--no-{name}" for name, value in (quick | options).items()]
    printed = launch(
        launcher, "train", creatures, "--out", tmp_path, "--accelerator", "cpu", "--json", *flags
    )
    (figures,) = map(json.loads, printed.splitlines())
    assert figures["images"] == sum(count for *_, count in figures["confusion"]) == 40
    assert figures["accuracy"] == pytest.approx(antehoc.load(tmp_path).evaluate().accuracy, abs=0.03)
    assert figures["accuracy"] >= trained(**options).test_figures.accuracy - 0.15
    assert not (tmp_path / ".unfinished").exists()

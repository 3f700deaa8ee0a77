"""A run folder while a training is under way in it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from antehoc.config import parse
from antehoc.storage.folder import RunFolder
from antehoc.storage.plan import Plan
from antehoc.storage.run import read_info
from antehoc.system.files import to_json, write
from antehoc.system.workers import Workers, is_leader
from antehoc.training.history import epoch_logger
from antehoc.training.job import Session


def check_place(folder: RunFolder, *, resume: bool, overwrite: bool) -> None:
    folder.check_writable(replace=overwrite or resume, ways_out="--resume or --overwrite")


def _unfinished_plan(folder: RunFolder) -> Plan | None:
    if not folder.plan.exists():
        return None
    return parse(Plan, folder.plan.read_bytes(), f"{folder.plan} is damaged")


def is_finished(folder: RunFolder, plan: Plan) -> bool:
    """Whether there is nothing left to resume. Refuses a folder that was asked for something else."""
    if unfinished := _unfinished_plan(folder):
        plan.check_same(unfinished, folder.path)
        return False
    if folder.has_run():
        plan.check_same(read_info(folder).plan, folder.path)
    return folder.has_run()


@contextmanager
def training_session(
    folder: RunFolder | None, plan: Plan, workers: Workers, *, resume: bool, overwrite: bool
) -> Iterator[Session]:
    """The leader holds the folder and the logs, and clears the unfinished state only after success."""
    held = folder if is_leader() else None
    metrics = held.unfinished / "metrics.jsonl" if held else None
    with held.locked() if held else nullcontext():
        if held:
            # Another training may have ended here while the data was read.
            check_place(held, resume=resume, overwrite=overwrite)
            if resume and not overwrite:
                is_finished(held, plan)
            if not resume or _unfinished_plan(held) != plan:
                held.forget_training()
            write(held.plan, to_json(plan))
        workers.barrier()
        with epoch_logger(metrics, workers.hardware.tensorboard if is_leader() else None) as record:
            yield Session(folder.checkpoint if folder else None, record)
        if held:
            held.forget_training()
    workers.barrier()

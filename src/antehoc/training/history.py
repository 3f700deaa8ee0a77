"""The metrics of each epoch, and where they go while a training runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from antehoc.system.files import to_json, write


@dataclass(frozen=True)
class Epoch:
    """One line of the metrics log."""

    stage: str
    epoch: int
    seconds: float
    losses: dict[str, float]
    validation: dict[str, float]  # "accuracy", "faithfulness", "agreement" and "loss"; may be empty


def metrics_log(history: tuple[Epoch, ...]) -> bytes:
    return b"".join(to_json(epoch) + b"\n" for epoch in history)


@contextmanager
def epoch_logger(path: Path | None, tensorboard: str | None) -> Iterator[Callable[[Epoch], None]]:
    """Yield a function that adds an epoch to a JSON Lines file and to TensorBoard, where each is wanted."""
    board, lines = None, bytearray()
    if tensorboard is not None:
        from lightning_fabric.loggers import TensorBoardLogger

        board = TensorBoardLogger(tensorboard, name="")

    def record(epoch: Epoch) -> None:
        lines.extend(metrics_log((epoch,)))
        if path is not None:
            write(path, bytes(lines))
        if board is not None:
            figures = {f"{epoch.stage}/loss/{name}": value for name, value in epoch.losses.items()}
            figures |= {f"{epoch.stage}/validation/{name}": value for name, value in epoch.validation.items()}
            board.log_metrics(figures, epoch.epoch)

    try:
        yield record
    finally:
        if board is not None:
            board.finalize("success")

"""What a fit works with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from antehoc.concepts.corrections import Correction
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.features.extractor import FeatureExtractor
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor
from antehoc.system.workers import Workers
from antehoc.training.history import Epoch


@dataclass
class Session:
    """What the stages of one training share."""

    checkpoint: Path | None = None
    on_epoch: Callable[[Epoch], None] = lambda _: None
    history: list[Epoch] = field(default_factory=list)
    restored_seconds: float = 0.0  # what the epochs in the checkpoint had taken

    def record(self, epoch: Epoch) -> None:
        self.history.append(epoch)
        self.on_epoch(epoch)


@dataclass(frozen=True)
class Job:
    """A network to fit in place, its data, and what was asked for."""

    predictor: Predictor
    dataset: Dataset
    settings: Settings
    corrections: tuple[Correction, ...] = ()  # all that hold, of earlier edits too
    session: Session = field(default_factory=Session)

    @property
    def net(self) -> Network:
        return self.predictor.net

    @property
    def extractor(self) -> FeatureExtractor:
        return self.predictor.extractor

    @property
    def workers(self) -> Workers:
        return self.predictor.workers

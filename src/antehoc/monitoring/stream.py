"""Going through new images in constant memory: counts of them all, and a random sample to look into."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from torch import Tensor

from antehoc.data.dataset import Picture, spelled
from antehoc.data.images.decoding import Loaded
from antehoc.evaluation.metrics import answers
from antehoc.explanation.batches import each_picture
from antehoc.features.extractor import upload
from antehoc.features.geometry import peak_positions
from antehoc.model.predictor import Predictor
from antehoc.monitoring.signals import answer_signals, feature_signals, photometry
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Arrays

SAMPLED_IMAGES = 400
WORTH_LABELLING = 48
NAMED_ERRORS = 20


class Seen(NamedTuple):
    """One new image."""

    picture: Picture
    answer: str
    sureness: float
    familiarity: float
    signals: Arrays  # with its concepts' activations, and the peaks of those that it shows


class Stream:
    def __init__(self, predictor: Predictor, info: RunInfo, usual: Tensor) -> None:
        self._predictor, self._info, self._usual = predictor, info, usual.to(predictor.workers.device)
        self._rng = np.random.default_rng(0)
        self._doubtful: list[tuple[float, int, Seen]] = []
        self.images = self.unreadable = 0
        self.errors: list[str] = []
        self.counts: Arrays = {}
        self.sample: list[Seen] = []

    @property
    def doubtful(self) -> list[Seen]:
        """The unfamiliar images, and then those with the least sure answers."""
        return [seen for *_, seen in sorted(self._doubtful, reverse=True)]

    def take_in(self, pictures: Iterable[Picture]) -> None:
        extractor = self._predictor.extractor
        for result in each_picture(pictures, extractor.geometry.size, extractor.batch_size, self._look):
            if isinstance(result, Seen):
                self._keep(result)
            else:
                self.unreadable += 1
                self.errors = [*self.errors, str(result.error)][:NAMED_ERRORS]

    def _look(self, read: Sequence[tuple[Picture, Loaded]]) -> Iterator[Seen]:
        predictor, pixels = self._predictor, [loaded.pixels for _, loaded in read]
        features, outputs = predictor.look(upload(pixels, predictor.workers.device), maps=True)
        flags = answer_signals(outputs, self._info)
        self.counts = {name: each.sum(0) + self.counts.get(name, 0) for name, each in flags.items()}
        signals = flags | feature_signals(predictor.net, features, self._usual)
        peaks = np.zeros((*outputs.activations.shape, 2), np.float16)
        peaks[flags["concepts"]] = peak_positions(outputs.maps[flags["concepts"]])
        signals |= {
            "looks": np.stack(list(map(photometry, pixels))),
            "activations": outputs.activations,
            "peaks": peaks,
        }
        sureness = answers(predictor.net.task, outputs)["probability"].tolist()
        for row, (picture, _) in enumerate(read):
            answer = spelled(compress(self._info.classes, outputs.found[row]))
            familiarity = float(outputs.familiarity[row])
            own = {name: values[row].copy() for name, values in signals.items()}
            yield Seen(picture, answer, sureness[row], familiarity, own)

    def _keep(self, seen: Seen) -> None:
        self.images += 1
        if len(self.sample) < SAMPLED_IMAGES:
            self.sample.append(seen)
        elif (place := self._rng.integers(self.images)) < SAMPLED_IMAGES:
            self.sample[place] = seen
        doubt = 2 - seen.familiarity if seen.signals["unfamiliar"][0] else 1 - seen.sureness
        push = heapq.heappush if len(self._doubtful) < WORTH_LABELLING else heapq.heappushpop
        push(self._doubtful, (doubt, -self.images, seen))

"""What has changed between the training images and new ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any, Literal

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Point
from antehoc.concepts.examples import crop, decode_for_crops, thumbnail
from antehoc.data.dataset import Picture
from antehoc.errors import AntehocError, ImageError
from antehoc.model.predictor import Predictor
from antehoc.monitoring.baseline import Baseline
from antehoc.monitoring.detection import crowd, in_tails, shifts
from antehoc.monitoring.signals import LOOKS
from antehoc.monitoring.stream import WORTH_LABELLING, Seen, Stream
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Floats

FEWEST_IMAGES = 20
SHOWN_IMAGES = 12  # of a change
UNREADABLE = 0.1  # a share of the files that is a change in itself

Kind = Literal["answers", "familiarity", "concept", "looks", "new kind", "new thing", "unreadable"]


@dataclass(frozen=True)
class Pictured:
    """A new image, to show."""

    image: str
    answer: str
    reason: str = ""
    picture: str = field(default="", repr=False)  # base64 JPEG: a crop, or the whole


@dataclass(frozen=True)
class Change:
    """`before` and `now` are shares of the images, where there are such."""

    kind: Kind
    subject: str  # the class, the concept's id, or the word for the looks
    message: str
    chance: float | None = None  # of so clear a sign, were nothing different
    before: float | None = None
    now: float | None = None
    examples: tuple[Pictured, ...] = ()


@dataclass(frozen=True)
class Drift:
    """Each share is a pair: of the run's held-out images, or None if it has none, and of the new ones."""

    run: str
    images: int
    unreadable: int
    errors: tuple[str, ...]  # the first few
    changes: tuple[Change, ...]
    answers: dict[str, tuple[float | None, float]]
    concepts: dict[str, tuple[float | None, float]]
    unfamiliar: tuple[float | None, float]
    worth_labelling: tuple[Pictured, ...]

    @property
    def changed(self) -> bool:
        return bool(self.changes)

    def to_dict(self) -> dict[str, Any]:
        """The object that `antehoc monitor --json` prints."""
        content = asdict(
            self, dict_factory=lambda pairs: {key: value for key, value in pairs if key != "picture"}
        )
        return {"changed": self.changed} | content


def measure_drift(
    predictor: Predictor, info: RunInfo, baseline: Baseline, pictures: Iterable[Picture]
) -> Drift:
    stream = Stream(predictor, info, baseline.usual)
    stream.take_in(pictures)
    if stream.images < FEWEST_IMAGES:
        cause = f" {stream.errors[0]}" if stream.errors else ""
        raise AntehocError(
            f"{stream.images} readable images are too few to tell a change. It takes {FEWEST_IMAGES}.{cause}"
        )
    findings = _Findings(stream, baseline, info)
    changes = [*findings.crowds(), *findings.looks(), *findings.counted()]
    if (share := stream.unreadable / (stream.unreadable + stream.images)) >= UNREADABLE:
        changes.append(Change("unreadable", "", f"{share:.0%} of the files cannot be read.", now=share))

    def shares(name: str, titles: Sequence[str]) -> dict[str, tuple[float | None, float]]:
        before = (
            (baseline.counts[name] / baseline.counted).tolist() if baseline.counted else [None] * len(titles)
        )
        return dict(
            zip(titles, zip(before, (stream.counts[name] / stream.images).tolist(), strict=True), strict=True)
        )

    return Drift(
        run=info.id,
        images=stream.images,
        unreadable=stream.unreadable,
        errors=tuple(stream.errors),
        changes=tuple(changes),
        answers=shares("answers", info.classes),
        concepts=shares("concepts", Concepts(info.concepts).ids),
        unfamiliar=shares("unfamiliar", [""])[""],
        worth_labelling=findings.worth_labelling(),
    )


class _Findings:
    """The changes in a stream, each with some of the sampled images that show it."""

    def __init__(self, stream: Stream, baseline: Baseline, info: RunInfo) -> None:
        self._stream, self._baseline, self._info = stream, baseline, info
        self._signals = {
            name: np.stack([seen.signals[name] for seen in stream.sample])
            for name in stream.sample[0].signals
        }
        self._novel: list[int] = []  # rows of the sample that are part of something new

    def crowds(self) -> Iterator[Change]:
        """Tested against the training images themselves."""
        for name in ("whole", "odd"):
            if found := crowd(self._baseline.sample[name], self._signals[name]):
                self._novel += found.rows
                start = f"At least {len(found.rows)} of {len(self._stream.sample)} images"
                if name == "whole":
                    message = f"{start} are of one kind that the training images lack, or have far less of."
                    yield Change("new kind", "", message, found.chance, examples=self._examples(found.rows))
                else:
                    message = f"{start} show one thing that the training images lack, or have far less of."
                    places = self._signals["odd_places"][found.rows, found.parts]
                    yield Change(
                        "new thing", "", message, found.chance, examples=self._examples(found.rows, places)
                    )

    def looks(self) -> Iterator[Change]:
        measures = self._signals["looks"]
        old, new = in_tails(self._baseline.sample["looks"], measures)
        for column, before, now, chance in shifts(old.sum(0), len(old), new.sum(0), len(new)):
            if now > before:
                measure, is_high = divmod(column, 2)
                rows = np.argsort(measures[:, measure] * (-1 if is_high else 1))[
                    : new[:, column].sum()
                ].tolist()
                self._novel += rows
                word = LOOKS[measure][is_high]
                message = f"{now:.0%} of the images are {word} than nearly all training images."
                yield Change("looks", word, message, chance, before, now, self._examples(rows))

    def counted(self) -> Iterator[Change]:
        """Tested against the held-out images."""
        baseline, stream = self._baseline, self._stream
        for name, old in baseline.counts.items():
            for column, before, now, chance in shifts(
                old, baseline.counted, stream.counts[name], stream.images
            ):
                rows, places = np.flatnonzero(self._signals[name][:, column]), None
                figures = f"{now:.0%} of the images, against {before:.0%} before."
                kind: Kind
                if name == "answers":
                    kind, subject = "answers", self._info.classes[column]
                    message = f"The answer is {subject} for {figures}"
                elif name == "concepts":
                    kind, subject = "concept", self._info.concepts[column].id
                    message = f"The concept {self._info.concepts[column].title} shows in {figures}"
                    rows = rows[np.argsort(-self._signals["activations"][rows, column])]
                    places = self._signals["peaks"][rows, column]
                elif now > before:
                    kind, subject, message = "familiarity", "", f"The model finds unfamiliar {figures}"
                else:
                    continue
                yield Change(
                    kind, subject, message, chance, before, now, self._examples(rows.tolist(), places)
                )

    def worth_labelling(self) -> tuple[Pictured, ...]:
        """Those that are part of a change, in turn with the doubtful ones."""
        novel = [(self._stream.sample[row], "part of a change") for row in dict.fromkeys(self._novel)]
        doubtful = [
            (seen, "unfamiliar" if seen.signals["unfamiliar"][0] else "unsure")
            for seen in self._stream.doubtful
        ]
        chosen: dict[int, tuple[Seen, str]] = {}
        for seen, reason in filter(None, chain.from_iterable(zip_longest(novel, doubtful))):
            chosen.setdefault(id(seen), (seen, reason))
        return tuple(
            self._pictured(seen, reason=reason) for seen, reason in islice(chosen.values(), WORTH_LABELLING)
        )

    def _examples(self, rows: Sequence[int], places: Floats | None = None) -> tuple[Pictured, ...]:
        return tuple(
            self._pictured(self._stream.sample[row], None if places is None else places[rank].tolist())
            for rank, row in enumerate(rows[:SHOWN_IMAGES])
        )

    def _pictured(self, seen: Seen, peak: Point | None = None, reason: str = "") -> Pictured:
        geometry, picture = self._info.geometry, ""
        with suppress(ImageError):  # it may have been moved on since
            image = decode_for_crops(seen.picture, geometry)
            picture = (
                thumbnail(image, image.size, geometry, 1.5) if peak is None else crop(image, peak, geometry)
            )
        return Pictured(seen.picture.name, seen.answer, reason, picture)

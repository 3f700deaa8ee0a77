"""From pictures to predictions and explanations, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import Loaded, load_batches
from antehoc.errors import ImageError
from antehoc.evaluation.metrics import familiarity
from antehoc.explanation.explanation import Explanation, softmax
from antehoc.explanation.prediction import Prediction
from antehoc.model.predictor import Engine, Outputs
from antehoc.storage.run_info import RunInfo

Result = TypeVar("Result")
Seen = Sequence[tuple[Picture, Loaded]]


def predictions(
    engine: Engine, info: RunInfo, pictures: Iterable[Picture], *, activations: bool
) -> Iterator[Prediction]:
    """One for each picture, in order."""
    ids = [concept.id for concept in info.concepts]

    def of_batch(seen: Seen, outputs: Outputs) -> Iterator[Prediction]:
        rows = zip(
            seen,
            softmax(outputs.logits.astype(np.float64)),
            familiarity(outputs),
            outputs.activations,
            strict=True,
        )
        for (picture, _), probabilities, familiar, found in rows:
            yield Prediction(
                picture.name,
                info.classes[probabilities.argmax()],
                float(probabilities.max()),
                bool(familiar < info.familiar_from),
                dict(zip(ids, found.tolist(), strict=True)) if activations else None,
            )

    return _each(engine, pictures, of_batch, maps=False)


def explanations(
    engine: Engine, info: RunInfo, pictures: Iterable[Picture]
) -> Iterator[Explanation | Prediction]:
    """One for each picture, in order; an unreadable one gives a `Prediction` with its error."""
    return _each(
        engine, pictures, lambda seen, outputs: explain_batch(engine, info, seen, outputs), maps=True
    )


def explain_batch(engine: Engine, info: RunInfo, seen: Seen, outputs: Outputs) -> Iterator[Explanation]:
    concepts, familiar = Concepts(info.concepts), familiarity(outputs)
    for row, (picture, loaded) in enumerate(seen):
        yield Explanation(
            image=picture.name,
            pixels=loaded.pixels,
            original_size=loaded.original_size,
            classes=info.classes,
            known_concepts=concepts,
            activations=outputs.activations[row],
            maps=outputs.maps[row],
            weights=outputs.weights[row],
            biases=outputs.bias,
            concept_groups=info.concept_groups,
            reference_logits=None if engine.net.answers_by_concepts else outputs.reference_logits[row],
            unfamiliar=bool(familiar[row] < info.familiar_from),
        )


def _each(
    engine: Engine,
    pictures: Iterable[Picture],
    of_batch: Callable[[Seen, Outputs], Iterator[Result]],
    *,
    maps: bool,
) -> Iterator[Result | Prediction]:
    for batch in load_batches(pictures, engine.size, engine.batch_size):
        seen = [(picture, loaded) for picture, loaded in batch if not isinstance(loaded, ImageError)]
        results = (
            of_batch(seen, engine.read_pixels([each.pixels for _, each in seen], maps=maps))
            if seen
            else iter(())
        )
        for picture, loaded in batch:
            yield (
                Prediction(picture.name, error=str(loaded))
                if isinstance(loaded, ImageError)
                else next(results)
            )

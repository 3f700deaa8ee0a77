"""From pictures to predictions and explanations, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import load_batches
from antehoc.errors import ImageError
from antehoc.explanation.batches import Result, Seen, each_picture
from antehoc.explanation.explanation import Explanation
from antehoc.explanation.prediction import Answers, Prediction
from antehoc.explanation.subject import Subject
from antehoc.features.extractor import upload
from antehoc.model.network import Network
from antehoc.model.predictor import Outputs, Predictor
from antehoc.storage.run_info import RunInfo


def predictions(
    predictor: Predictor,
    info: RunInfo,
    pictures: Iterable[Picture],
    *,
    activations: bool = False,
    probabilities: bool = False,
) -> Iterator[Prediction]:
    """One for each picture, in order."""
    ids, task = Concepts(info.concepts).ids if activations else None, predictor.net.task

    def of_batch(seen: Seen, outputs: Outputs) -> Iterator[Prediction]:
        answers = Answers(
            outputs.found,
            task.probabilities(outputs.logits),
            outputs.activations,
            outputs.familiarity < info.familiar_from,
            outputs.familiarity,
            outputs.subjects_found,
        )
        names = [picture.name for picture, _ in seen]
        return answers.predictions(
            names, info.classes, ids, several=task.several, probabilities=probabilities
        )

    return _each(predictor, pictures, of_batch, maps=False)


def explanations(
    predictor: Predictor, info: RunInfo, pictures: Iterable[Picture]
) -> Iterator[Explanation | Prediction]:
    """One for each picture, in order; an unreadable one gives a `Prediction` with its error."""
    return _each(predictor, pictures, partial(explain_batch, predictor.net, info), maps=True)


def explain_checked(
    predictor: Predictor, info: RunInfo, pictures: Sequence[Picture]
) -> Iterator[Explanation]:
    """`explanations` by way of the cache. An unreadable picture raises."""
    extractor = predictor.extractor
    loaded = chain.from_iterable(load_batches(pictures, extractor.geometry.size, extractor.batch_size))
    for outputs in predictor.outputs(pictures, maps=True):
        seen = []
        for picture, image in islice(loaded, len(outputs.logits)):
            if isinstance(image, ImageError):
                raise image
            seen.append((picture, image))
        yield from explain_batch(predictor.net, info, seen, outputs)


def explain_batch(net: Network, info: RunInfo, seen: Seen, outputs: Outputs) -> Iterator[Explanation]:
    concepts = Concepts(info.concepts)
    for row, (picture, loaded) in enumerate(seen):
        subject = None
        if outputs.outlines is not None and outputs.subjects_found is not None:
            subject = Subject(bool(outputs.subjects_found[row]), outputs.outlines[row], loaded.original_size)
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
            reference_logits=None if net.answers_by_concepts else outputs.reference_logits[row],
            unfamiliar=bool(outputs.familiarity[row] < info.familiar_from),
            familiarity=float(outputs.familiarity[row]),
            task=net.task,
            subject=subject,
        )


def _each(
    predictor: Predictor,
    pictures: Iterable[Picture],
    of_batch: Callable[[Seen, Outputs], Iterator[Result]],
    *,
    maps: bool,
) -> Iterator[Result | Prediction]:
    def answered(seen: Seen) -> Iterator[Result]:
        images = upload([loaded.pixels for _, loaded in seen], predictor.workers.device)
        return of_batch(seen, predictor.from_images(images, maps=maps))

    return each_picture(pictures, predictor.extractor.geometry.size, predictor.extractor.batch_size, answered)

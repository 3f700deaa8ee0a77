"""One model as the live page sees it."""

import uuid
from collections.abc import Collection
from dataclasses import asdict, replace

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Picture
from antehoc.data.heldout import own_test_split
from antehoc.evaluation import metrics
from antehoc.evaluation.evaluate import measure_images
from antehoc.explanation.predicting import explain_checked
from antehoc.model.predictor import Outputs, Predictor
from antehoc.review.assembly import assemble
from antehoc.review.cases import encode_case
from antehoc.review.contents import Case
from antehoc.review.encoding import Json
from antehoc.review.examples import encode_examples
from antehoc.review.listing import Listed, listing
from antehoc.review.payload import figures
from antehoc.storage.run import Run
from antehoc.system.arrays import Arrays
from antehoc.system.progress import report

TYPICAL_CASES = 16  # to average the weights of a model that has its own for each image


class Shown:
    """`base` is the run that the review's last `stage` is made on.

    If `predictor` computes in int8, test images and new ones get the answers that `predict` gives instead.
    """

    def __init__(
        self, title: str, stage: int, base: Run, run: Run, predictor: Predictor, *, is_preview: bool = False
    ) -> None:
        self.id, self.base, self.is_preview = uuid.uuid4().hex, base, is_preview
        self._stage = stage
        self._run, self._predictor, dataset = run, predictor, run.dataset
        is_final = is_preview or predictor.extractor.is_exact
        self._final = predictor if is_final else run.predictor(predictor.extractor)
        evaluation = measure_images(self._final, run.info, own_test_split(dataset)).evaluation

        def keep(outputs: Outputs, rows: slice) -> Arrays:
            report("Answering the images", rows.start / len(dataset))
            return metrics.answers(run.net.task, outputs) | {"activations": outputs.activations}

        found = predictor.gather(dataset.pictures, keep)
        if not is_final and len(tests := np.flatnonzero(dataset.splits == "test")):
            for name, column in self._final.gather(dataset.take(tests).pictures, keep).items():
                found[name][tests] = column
        self._activations = found["activations"]
        self._listed = listing(dataset, found, run.info, list(evaluation.by))
        self._rows = {picture.key: row for row, picture in enumerate(dataset.pictures)}
        typical = dataset.pictures[:TYPICAL_CASES] if run.net.classifier.shared_weights() is None else ()
        contents = assemble(run, title, evaluation, tuple(map(self._case, typical)))
        # The page knows the names that the last stage gives, and they may have changed since.
        names = {concept.id: concept.name for concept in base.info.concepts}
        concepts = (
            replace(each, name=names.get(each.id, each.name if each.kind == "taught" else None))
            for each in contents.concepts
        )
        self._contents = replace(contents, concepts=Concepts(concepts))

    def payload(self, known: Collection[str]) -> Json:
        """Without the examples whose hashes are `known`."""
        concepts, info = self._contents.concepts, self.base.info
        hashes = {concept.id: f"{hash(concept.examples):x}" for concept in concepts}
        wanted = [concept for concept in concepts if hashes[concept.id] not in known]
        return (
            figures(self._contents)
            | encode_examples(wanted, self._contents.tiles)
            | {"exampleHashes": list(hashes.items()), "images": self._listed, "id": self.id}
            | {"isPreview": self.is_preview, "stage": self._stage}
            | {"conceptsMade": info.concepts_made, "hasSubject": info.subject is not None}
            | {"edits": [asdict(each) for each in info.edits]}
        )

    def case(self, picture: Picture) -> Json:
        return encode_case(self._case(picture), self._contents.weights)

    def showing(self, concept: str) -> list[tuple[str, float]]:
        """The key of each image in which the concept is active, with its activation."""
        activations = self._activations[:, self._contents.concepts.position(concept)]
        rows = np.argsort(-activations, kind="stable")[: np.count_nonzero(activations)]
        return [(self._listed[row].key, round(float(activations[row]), 3)) for row in rows]

    def _case(self, picture: Picture) -> Case:
        row, attributes = self._rows.get(picture.key), self._run.dataset.attributes
        is_new = row is None or self._run.dataset.splits[row] == "test"
        [why] = explain_checked(self._final if is_new else self._predictor, self._run.info, [picture])
        if row is not None:
            return Case(self._listed[row], why, None if attributes is None else attributes.values[row])
        agree = why.concept_label == why.label
        return Case(
            Listed(
                picture.key,
                picture.name,
                "",
                (),
                tuple(why.labels),
                why.probability,
                "unlabelled",
                why.unfamiliar,
                agree,
            ),
            why,
        )

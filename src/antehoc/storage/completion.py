"""Completing a run's card once its network is trained."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from antehoc.concepts.audit.checks import audit
from antehoc.concepts.concept import Concept
from antehoc.concepts.signatures import in_space
from antehoc.concepts.statistics import concept_statistics
from antehoc.data.dataset import Dataset
from antehoc.model.predictor import Engine
from antehoc.storage.run_info import ID_LENGTH, RunInfo
from antehoc.system.files import to_json
from antehoc.system.tensors import checksum, to_bytes


def describe(engine: Engine, info: RunInfo, dataset: Dataset, concepts: Sequence[Concept | None]) -> RunInfo:
    """The card with its id, concepts and findings. A concept that is None is new, and gets an id."""
    taken = {concept.id for concept in concepts if concept}
    numbers = (number for number in count(info.concepts_made + 1) if f"c{number}" not in taken)
    concepts = [concept or Concept(f"c{next(numbers)}") for concept in concepts]
    found = concept_statistics(engine, dataset.split("train"), concepts)
    heads = {name: value for name, value in engine.net.state_dict().items() if "backbone." not in name}
    return replace(
        info,
        id=checksum(to_bytes(heads) + to_json(info.edits))[:ID_LENGTH],
        concepts=tuple(
            replace(each, signature=in_space(each.signature, info.feature_space)) for each in found.concepts
        ),
        concepts_made=next(numbers) - 1,
        familiar_from=found.familiar_from,
        findings=audit(found.concepts, info.classes, found.evidence),
    )

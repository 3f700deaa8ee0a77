"""Making a run of a network that has just been fitted."""

from dataclasses import replace

from antehoc.concepts.audit.checks import audit
from antehoc.concepts.bank import Concepts
from antehoc.concepts.statistics import concept_statistics
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json
from antehoc.system.tensors import short_checksum, to_bytes
from antehoc.training.job import Job


def new_run(info: RunInfo, job: Job, concepts: Concepts) -> Run:
    """Fill in `info`: its id, the concepts with their ids and statistics, and the audit's findings."""
    concepts, made = concepts.numbered(info.concepts_made)
    space = info.feature_space if info.method.local_concepts else None
    found = concept_statistics(job.predictor, job.dataset.split("train"), concepts, space)
    heads = {name: value for name, value in job.net.state_dict().items() if "backbone." not in name}
    info = replace(
        info,
        id=short_checksum(to_bytes(heads) + to_json(info.edits)),
        concepts=found.concepts,
        concepts_made=made,
        familiar_from=found.familiar_from,
        findings=audit(found.concepts, info.classes, found.evidence),
        constants=info.method.constants(),
    )
    return Run(info, job.net, tuple(job.session.history), job.dataset)

"""Making a run of a network that has just been fitted."""

from dataclasses import asdict, replace

import numpy as np

from antehoc.concepts.audit.checks import audit
from antehoc.concepts.audit.finding import Finding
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
    train = job.dataset.split("train")
    found = concept_statistics(job.predictor, train, concepts, space)
    measured = audit(job.predictor, job.dataset, found.concepts, found.evidence)
    veil = job.net.focus.veil
    heads = {name: value for name, value in job.net.state_dict().items() if "backbone." not in name}
    info = replace(
        info,
        id=short_checksum(to_bytes(heads) + to_json(info.edits)),
        concepts=found.concepts,
        concepts_made=made,
        familiar_from=found.familiar_from,
        findings=tuple(_within_reach(each.finding, info) for each in measured),
        bans_look_again=veil is None or veil.looks_again,
        class_sizes=tuple(np.bincount(train.labels, minlength=len(train.classes)).tolist()),
        both_sides=job.net.task.both_sides,
        constants=info.method.constants(),
    )
    exhibits = to_json([list(map(asdict, each.exhibits)) for each in measured])
    return Run(info, job.net, tuple(job.session.history), job.dataset, exhibits=exhibits)


def _within_reach(finding: Finding, info: RunInfo) -> Finding:
    """Without a cure that the method cannot take."""
    if info.method.local_concepts:
        return finding
    return replace(finding, cure=(), concepts=() if finding.is_of_surroundings else finding.concepts)

"""Making a run of a network that has just been fitted."""

from dataclasses import asdict, replace

from antehoc.concepts.audit.checks import audit
from antehoc.concepts.audit.finding import Finding
from antehoc.concepts.bank import Concepts, number_of
from antehoc.concepts.statistics import concept_statistics
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Floats
from antehoc.system.files import to_json
from antehoc.system.tensors import short_checksum, to_bytes
from antehoc.training.familiarity import fit_likeness
from antehoc.training.fast_path import try_fast_path
from antehoc.training.job import Job


def new_run(info: RunInfo, job: Job, concepts: Concepts, *, only_new: bool = False) -> Run:
    """`described`, with the audit's findings and how far each concept's ban would reach."""
    if not only_new or job.net.likeness is None:
        info = replace(info, familiar_from=fit_likeness(job))
    info = replace(info, fast_path=try_fast_path(job))
    run, evidence = described(info, job, concepts, only_new=only_new)
    concepts = info.method.with_reach(job, Concepts(run.info.concepts))
    measured = audit(job.predictor, job.dataset, concepts, evidence)
    findings = tuple(_within_reach(each.finding, info) for each in measured)
    exhibits = to_json([list(map(asdict, each.exhibits)) for each in measured])
    return replace(run, info=replace(run.info, concepts=concepts, findings=findings), exhibits=exhibits)


def described(info: RunInfo, job: Job, concepts: Concepts, *, only_new: bool) -> tuple[Run, Floats]:
    """The run with its id, and its concepts with theirs and their statistics; and the classes' evidence."""
    concepts, made = concepts.numbered(
        max([info.concepts_made, *(number_of(each.id) for each in info.edits)])
    )
    space = info.feature_space if info.method.local_concepts else None
    train = job.dataset.split("train")
    found = concept_statistics(job.predictor, train, concepts, space, only_new=only_new)
    veil = job.net.focus.veil
    heads = {name: value for name, value in job.net.state_dict().items() if "backbone." not in name}
    names = [concept.name for concept in concepts]
    info = replace(
        info,
        id=short_checksum(to_bytes(heads) + to_json((info.edits, info.relabelled, names))),
        concepts=found.concepts,
        concepts_made=made,
        bans_look_again=veil is None or veil.looks_again,
        class_sizes=tuple(train.class_sizes.tolist()),
        both_sides=job.net.task.both_sides,
        constants=info.method.constants(),
    )
    return Run(info, job.net, tuple(job.session.history), job.dataset), found.evidence


def _within_reach(finding: Finding, info: RunInfo) -> Finding:
    """Without a cure that the method cannot take."""
    if info.method.local_concepts:
        return finding
    return replace(finding, cure=(), concepts=() if finding.is_of_surroundings else finding.concepts)

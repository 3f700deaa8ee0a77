"""The files of a run that strangers may read: a model card, and no paths, test images or table columns."""

from dataclasses import replace
from pathlib import PureWindowsPath

from antehoc.data.dataset import Picture
from antehoc.data.heldout import SEEN
from antehoc.evaluation.figures import Evaluation
from antehoc.export.hub import README
from antehoc.export.model_card import model_card
from antehoc.review.assembly import assemble
from antehoc.review.page import render
from antehoc.storage.run import Run
from antehoc.system.files import to_json


def published_files(run: Run, evaluation: Evaluation, repo_id: str = "USER/REPO") -> dict[str, bytes]:
    """By name. The images' content keys stay, so that `edit` can find them again in DATA."""
    # Notes quote paths within their sentences. Only the one that qualifies the figures is kept.
    evaluation = replace(evaluation, notes=[note for note in evaluation.notes if SEEN in note.message], by={})
    pictures = tuple(Picture(_file_name(each.name), None, each.key) for each in run.dataset.pictures)
    concepts = tuple(
        replace(each, examples=tuple(replace(one, image=_file_name(one.image)) for one in each.examples))
        for each in run.info.concepts
    )
    relabelled = tuple(replace(each, image=_file_name(each.image)) for each in run.info.relabelled)
    run = replace(
        run,
        info=replace(run.info, source=None, concepts=concepts, relabelled=relabelled),
        data=replace(run.dataset, pictures=pictures, notes=(), metadata={}, grouped_by=""),
        changes=Run.changes,  # it shows test images
        evaluation=to_json(evaluation),
    )
    return run.files() | {
        "report.html": render(assemble(run, f"Run {run.info.id}", evaluation, ())),
        README: model_card(run.info, evaluation.to_dict(), repo_id).encode(),
    }


def _file_name(image: str) -> str:
    """An image's name may be its whole path, with either kind of slash."""
    return PureWindowsPath(image).name

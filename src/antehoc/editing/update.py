"""Taking new images and classes into a reviewed run."""

from typing import Any

from antehoc.data.merging import with_new_images
from antehoc.data.metadata import with_column
from antehoc.data.notes import log_notes
from antehoc.data.readers.sources import read_for_run
from antehoc.data.relabelling import relabelled
from antehoc.editing.refit import refitted
from antehoc.errors import AntehocError, ImageError
from antehoc.features.extractor import FeatureExtractor
from antehoc.methods.interface import Revision
from antehoc.storage.run import Run
from antehoc.system.progress import log


def apply_update(run: Run, data: Any, attributes: Any, extractor: FeatureExtractor) -> Run:
    """A new run on the old images and the new, with the old one's concepts, edits and subject."""
    info, old, revision = run.info, run.dataset, Revision(has_new_images=True)
    info.method.check_revision(revision)
    if attributes is not None and old.attributes is None:
        raise AntehocError("This run has no attributes, and an update adds none. Leave --attributes out.")
    dataset = with_new_images(old, read_for_run(data, attributes, info.settings), info.settings.seed)
    if info.settings.balance_by:
        dataset, _ = with_column(dataset, info.settings.balance_by, None, info.settings)
    log_notes([note for note in dataset.notes if note not in old.notes])
    known = {picture.key for picture in old.pictures}
    images = sum(picture.key not in known for picture in dataset.pictures)
    classes = [repr(name) for name in dataset.classes if name not in old.classes]
    log.info(
        "Taking in %s new images%s.",
        f"{images:,}",
        f", and the classes {', '.join(classes)}" if classes else "",
    )
    try:
        return refitted(run, info, relabelled(dataset, info.relabelled), revision, extractor)
    except ImageError as error:
        raise ImageError(
            f"{error} An update needs the run's own images too: give DATA that has them as well."
        ) from error

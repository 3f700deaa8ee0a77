"""The one object that users hold."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import merged
from antehoc.config import Settings, parse
from antehoc.data.dataset import Dataset
from antehoc.data.images.inputs import as_pictures, is_single
from antehoc.data.relabelling import relabelled
from antehoc.errors import AntehocError, ImageError
from antehoc.evaluation.changes import ClassChange, Consequences, stored_consequences
from antehoc.evaluation.evaluate import OMEGA, Measurements, measure_images
from antehoc.evaluation.figures import Evaluation
from antehoc.explanation.batches import one_or_all, readable
from antehoc.explanation.explanation import Explanation
from antehoc.explanation.predicting import explanations, predictions
from antehoc.explanation.prediction import Prediction
from antehoc.features.extractor import FeatureExtractor
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor
from antehoc.storage import outputs
from antehoc.storage.folder import REPORT, REVIEW, RunFolder
from antehoc.storage.review_file import read_review
from antehoc.storage.run import Run, read_info
from antehoc.system.files import to_json
from antehoc.system.global_state import state_restored
from antehoc.system.progress import log
from antehoc.system.workers import is_leader

if TYPE_CHECKING:
    from antehoc.live.server import ReviewServer
    from antehoc.monitoring.drift import Drift
    from antehoc.review.contents import Contents

PathLike = str | os.PathLike[str]


class Classifier:
    """A trained model. Get one from `antehoc.train` or `antehoc.load`.

    Methods import what only they need, so that one prediction starts no slower than PyTorch does.
    """

    def __init__(self, run: Run, extractor: FeatureExtractor, folder: Path | None = None) -> None:
        self.run, self.folder = run, folder
        self.predictor, self._learning = run.predictor(extractor), run.learning(extractor)

    def __repr__(self) -> str:
        return (
            f"Classifier({self.settings.method}, {len(self.classes)} classes, {len(self.concepts)} concepts)"
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.run.info.classes

    @property
    def concepts(self) -> Concepts:
        return Concepts(self.run.info.concepts)

    @property
    def settings(self) -> Settings:
        """The options that it was trained with, automatic choices included."""
        return self.run.info.settings

    @property
    def net(self) -> Network:
        return self.run.net

    @property
    def test_figures(self) -> Evaluation:
        """The evaluation that was saved with the run, for which no image is needed."""
        if self.run.evaluation is None:
            return self.evaluate()
        return parse(Evaluation, self.run.evaluation, "evaluation.json is damaged")

    @property
    def consequences(self) -> Consequences | None:
        """What the last edit or update did that changed more than names."""
        return stored_consequences(self.run)

    @property
    def changes(self) -> list[ClassChange]:
        """What the edit that made this model did to each class."""
        found = self.consequences
        return list(found.classes) if found and found.run == self.run.info.id else []

    def predict(self, images: Any, *, activations: bool = False, probabilities: bool = False) -> Any:
        """A `Prediction` for one image, or `Predictions` for several, in which a bad file is an error row.

        Images are paths, folders, bytes, PIL images or arrays.
        """
        results = self.iter_predict(images, activations=activations, probabilities=probabilities)
        return one_or_all(images, results)

    def iter_predict(
        self, images: Any, *, activations: bool = False, probabilities: bool = False
    ) -> Iterator[Prediction]:
        """`predict` for any number of images in constant memory."""
        pictures = as_pictures(images, self.run.info.pixel_scale)
        return predictions(
            self.predictor, self.run.info, pictures, activations=activations, probabilities=probabilities
        )

    def explain(self, images: Any, *, against: str | None = None) -> Any:
        """An `Explanation` for one image, or a list of them for several."""
        results = [readable(result) for result in self.iter_explain(images, against=against)]
        return results[0] if is_single(images) else results

    def iter_explain(self, images: Any, *, against: str | None = None) -> Iterator[Explanation | Prediction]:
        """`explain` in constant memory. A bad file gives a `Prediction` with its `error`."""
        pictures = as_pictures(images, self.run.info.pixel_scale)
        for result in explanations(self.predictor, self.run.info, pictures):
            yield result if against is None or isinstance(result, Prediction) else result.versus(against)

    def evaluate(
        self, data: Any = None, *, attributes: Any = None, omega: float = OMEGA, by: str | Iterable[str] = ()
    ) -> Evaluation:
        """Every metric, on `data` or else on the run's test split; and `by` the values of these columns."""
        if not 0 <= omega <= 1:
            raise AntehocError(f"omega is {omega}, but activations lie from 0 to 1.")
        return self._measure(data, attributes, omega, _listed(by))[1].evaluation

    def report(self, path: PathLike | None = None, data: Any = None) -> Path:
        """Write the review page, by default as `report.html` in the run's folder."""
        from antehoc.review.page import render

        if path is None and self.folder is None:
            raise AntehocError("This model has no run folder. Give the path to write the report to.")
        target = Path(path) if path else Path(self.folder or "") / "report.html"
        folder = RunFolder(target.parent)
        if target.name == REPORT and folder.has_run():
            page = render(self.report_contents(data))
            with self._own(folder):
                folder.commit({REPORT: page})
        else:
            with outputs.new_output(target, outputs.REPORT) as scratch:
                scratch.write_bytes(render(self.report_contents(data)))
        return target

    def report_contents(self, data: Any = None, *, strict: bool = True) -> "Contents":
        """What the review page shows. Without `strict`, changed images are as good as missing ones."""
        from antehoc.data.presence import ChangedError
        from antehoc.review.assembly import assemble, pick_cases

        try:
            dataset, measured = self._measure(data)
            cases = pick_cases(self.predictor, self.run, dataset, measured)
        except ImageError as error:
            if (
                data is not None
                or self.run.evaluation is None
                or (strict and isinstance(error, ChangedError))
            ):
                raise
            log.warning("The page will show no test images. %s", error)
            return assemble(self.run, self._title, self.test_figures, ())
        return assemble(self.run, self._title, measured.evaluation, cases)

    def review(self, port: int = 0, *, browser: bool = True) -> "ReviewServer":
        """Serve the review page with this model behind it, in the background, until `close()`."""
        import webbrowser

        from antehoc.data.presence import still_there
        from antehoc.live.server import ReviewServer

        if self.folder is None:
            raise AntehocError("A review keeps its edits in the run's folder. Save the model first.")
        still_there(self._trained_on)  # refuses images that have changed
        run, extractor = replace(self.run, data=self._trained_on), self._learning
        server = ReviewServer(
            run, extractor, self.folder, lambda new, out: self._successor(new, out, False), port
        )
        if browser:
            webbrowser.open(server.url)
        return server

    def monitor(self, images: Any, out: PathLike | None = None) -> "Drift":
        """Compare any number of new images with the run's own, without labels. `out` is for the page."""
        from antehoc.monitoring.baseline import Baseline
        from antehoc.monitoring.drift import measure_drift
        from antehoc.monitoring.page import render

        if out is not None:
            outputs.check_output(Path(out), outputs.MONITORING)
        try:
            baseline = Baseline.from_bytes(self._baseline())
        except ImageError as error:
            raise ImageError(
                f"This run has no record to monitor by, and needs its training images. {error}"
            ) from error
        drift = measure_drift(
            self.predictor, self.run.info, baseline, as_pictures(images, self.run.info.pixel_scale)
        )
        if out is not None:
            outputs.write_output(Path(out), outputs.MONITORING, render(drift, self.concepts, self._title))
        return drift

    def figures(self, folder: PathLike) -> list[Path]:
        """Draw the paper's pictures: each concept's top images, and class-concept co-occurrence."""
        from antehoc.concepts.plots import draw_cooccurrence, draw_top_images

        pictures = {
            Path(folder) / "top-images.png": draw_top_images(
                self.concepts, whole=not self.run.info.method.local_concepts
            ),
            Path(folder) / "cooccurrence.png": draw_cooccurrence(self.concepts, self.classes),
        }
        for path, picture in pictures.items():
            outputs.write_output(path, outputs.PLOT, picture)
        return list(pictures)

    @state_restored()
    def edit(
        self,
        ban: Any = (),
        rename: Mapping[str, str] | None = None,
        forbid: Mapping[str, str | Sequence[str]] | None = None,
        review: PathLike | None = None,
        *,
        subject: Any = None,
        teach: Mapping[str, Any] | None = None,
        balance_by: str | None = None,
        recall: Mapping[str, float | None] | None = None,
        undo: str | Iterable[str] = (),
        out: PathLike | None = None,
        data: Any = None,
        overwrite: bool = False,
    ) -> "Classifier":
        """A new model with the corrections made; this one stays as it is.

        `ban` takes concepts, or tables of boxes around a thing. `forbid` maps a concept to the classes that
        may not use it, and `teach` a new concept's name to a table of boxes. `subject` is "auto" or such a
        table. `recall` maps a class to the share of it that must be found, or to None to end that.
        `undo` takes back this model's edits of some concepts, or its "subject". `data` is where the
        training images are now, if they have moved.
        """
        from antehoc.editing.edit import Edit, Teaching
        from antehoc.editing.requests import applied, banned, requested
        from antehoc.editing.reviews import apply_review

        info, extractor = self.run.info, self._learning
        pairs = [(key, name) for key, names in (forbid or {}).items() for name in _listed(names)]
        corrections = requested(info, rename or {}, pairs)
        reviewed = read_review(review) if review else None
        undo = _listed(undo)
        drops_subject = bool(info.subject) and "subject" in undo
        undone = applied(info, [key for key in undo if key != "subject" or not drops_subject])
        self._check_out(out, overwrite)
        run = replace(self.run, data=self._trained_on) if data is None else self._relocated(data)
        corrections = merged((*banned(run, ban, extractor), *corrections))
        lessons = [Teaching(*each) for each in (teach or {}).items()]
        edit = Edit(
            corrections, subject, lessons, balance_by, data, undone, drops_subject, recall=recall or {}
        )
        return self._successor(apply_review(run, reviewed, edit, extractor), out, overwrite)

    @state_restored()
    def update(
        self, data: Any, *, attributes: Any = None, out: PathLike | None = None, overwrite: bool = False
    ) -> "Classifier":
        """A new model that has also learned from `data`, with this one's concepts, edits and test images."""
        from antehoc.editing.update import apply_update

        self._check_out(out, overwrite)
        run = replace(self.run, data=self._trained_on)
        return self._successor(apply_update(run, data, attributes, self._learning), out, overwrite)

    @state_restored()
    def name(self, words: PathLike | Iterable[str] | None = None) -> Concepts:
        """Suggest names for the unnamed concepts, and store them with the run."""
        from antehoc.concepts.naming.suggestions import suggest_names

        concepts = suggest_names(Predictor(self.net, self._learning), self.run.dataset, self.concepts, words)
        self.run = replace(self.run, info=replace(self.run.info, concepts=concepts))
        if self.folder is not None:
            folder = RunFolder(self.folder)
            files = self._files()
            del files[REVIEW]  # no edit is new, and a review from the page may lie there
            with self._own(folder):
                folder.commit(files)
        return self.concepts

    @state_restored()
    def export(self, path: PathLike) -> Path:
        """Write one ONNX file that predicts and explains, checked against PyTorch."""
        from antehoc.export.onnx import export_onnx

        export_onnx(self.run, Path(path))
        return Path(path)

    def save(self, out: PathLike, *, overwrite: bool = False) -> "Classifier":
        """Write the run folder, with its report."""
        folder = RunFolder(out)
        with folder.claimed(replace=overwrite):
            self.commit_to(folder)
        return self

    def save_pretrained(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write a copy for the Hugging Face Hub: with a model card, without local paths."""
        from antehoc.export.hub import write_repository
        from antehoc.export.publication import published_files

        target = RunFolder(folder)
        if self.folder is not None and target.path.resolve() == self.folder.resolve():
            raise AntehocError(f"{folder} would forget where its images are. Choose another folder.")
        write_repository(target, published_files(self.run, self.test_figures), overwrite=overwrite)
        return target.path

    def push_to_hub(self, repo_id: str, private: bool = True) -> str:
        """Upload what `save_pretrained` writes to `user/repo`, and return its URL."""
        from antehoc.export.hub import check_repo_id, upload
        from antehoc.export.publication import published_files

        check_repo_id(repo_id)
        return upload(repo_id, published_files(self.run, self.test_figures, repo_id), private=private)

    def commit_to(self, folder: RunFolder) -> None:
        """`save`, for a caller that holds the folder's lock. Every process evaluates; one writes."""
        self.folder = folder.path
        if files := self._files():
            folder.commit(files)

    def _files(self) -> dict[str, bytes]:
        """The run's files, in the leading process; none in the others."""
        from antehoc.review.page import render

        contents = self.report_contents(strict=False)
        self.run.evaluation = to_json(contents.evaluation)
        with suppress(ImageError):
            self._baseline()
        return self.run.files() | {REPORT: render(contents)} if is_leader() else {}

    def _baseline(self) -> bytes:
        from antehoc.data.presence import still_there
        from antehoc.monitoring.baseline import measure_baseline

        if not self.run.baseline:
            self.run.baseline = measure_baseline(
                self.predictor, self._learning, self.run.info, still_there(self._trained_on)
            ).to_bytes()
        return self.run.baseline

    @property
    def _title(self) -> str:
        return self.folder.resolve().name if self.folder else "antehoc"

    def _check_out(self, out: PathLike | None, overwrite: bool) -> None:
        if out is not None:
            if self.folder is not None and Path(out).expanduser().resolve() == self.folder.resolve():
                raise AntehocError("The old run is left untouched. Choose another --out.")
            RunFolder(out).check_writable(replace=overwrite)

    def _successor(self, run: Run, out: PathLike | None, overwrite: bool) -> "Classifier":
        model = Classifier(run, self._learning)
        return model if out is None else model.save(out, overwrite=overwrite)

    @contextmanager
    def _own(self, folder: RunFolder) -> Iterator[None]:
        """Lock a folder that must hold this very run."""
        with folder.locked():
            if read_info(folder).id != self.run.info.id:
                raise AntehocError(f"{folder.path} now holds another run than this one, and stays as it is.")
            yield

    @cached_property
    def _trained_on(self) -> Dataset:
        """Images that were no files of their own are read again from the run's source."""
        dataset, source = self.run.dataset, self.run.info.source
        if dataset.pictures[0].source is None and source is not None:
            with suppress(AntehocError):  # the cache may still do
                return self._relocated(source).dataset
        return dataset

    def _relocated(self, data: Any) -> Run:
        from antehoc.data.presence import relocated

        return replace(self.run, data=relocated(self.run.dataset, data, self.settings))

    def _measure(
        self, data: Any, attributes: Any = None, omega: float = OMEGA, by: Sequence[str] = ()
    ) -> tuple[Dataset, Measurements]:
        from antehoc.data.heldout import new_test_split, own_test_split
        from antehoc.data.metadata import with_column
        from antehoc.data.presence import still_there

        if data is None and attributes is not None:
            raise AntehocError("Attributes are joined to the images of DATA. Give DATA as well.")
        try:
            if data is None:
                dataset = still_there(own_test_split(self._trained_on))
            else:
                dataset = new_test_split(data, attributes, self.settings, self._trained_on)
                dataset = relabelled(dataset, self.run.info.relabelled)
            titles = []
            for name in by:
                source = self.run.info.source if data is None else None
                dataset, title = with_column(dataset, name, source, self.settings)
                titles.append(title)
            return dataset, measure_images(self.predictor, self.run.info, dataset, omega, titles)
        except ImageError as error:
            raise type(error)(f"{error} If the run's images have moved, give them as DATA.") from error


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)

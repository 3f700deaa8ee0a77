"""From the finished trainings to the table: means and spreads over the seeds."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean, stdev

from antehoc.comparison.columns import Figure
from antehoc.comparison.folder import ComparisonFolder
from antehoc.comparison.rows import BLACK_BOX, Row
from antehoc.comparison.table import Comparison, Line, Setup
from antehoc.comparison.trials import Trials
from antehoc.data.dataset import SPLITS
from antehoc.data.heldout import own_test_split
from antehoc.evaluation.metrics import stability


def summarise(trials: Trials, rows: Sequence[Row], seeds: int, title: str) -> Comparison:
    dataset, folder = trials.dataset, trials.folder
    trained = [[trials.settled(row.seeded(seed)) for seed in range(seeds)] for row in rows]
    devices = {folder.trial(row).device for each in trained for row in each if row.reason is None}
    setup = Setup(
        title=title,
        settings=trials.settings,
        seeds=seeds,
        classes=len(dataset.classes),
        attributes=0 if dataset.attributes is None else len(dataset.attributes.ids),
        images={name: int((dataset.splits == name).sum()) for name in SPLITS},
        devices=tuple(sorted(devices)),
        warnings=tuple(note.message for note in own_test_split(dataset).notes if note.kind == "warning"),
    )
    return Comparison(tuple(_line(folder, each) for each in trained), setup)


def _line(folder: ComparisonFolder, seeded: Sequence[Row]) -> Line:
    first = seeded[0]
    if first.reason is not None:
        return Line(first, {}, None)
    trials = [folder.trial(row).figures for row in seeded]
    figures = {key: _figure([trial[key] for trial in trials]) for key in trials[0]}
    if first.method != BLACK_BOX and len(seeded) > 1:
        pairs = combinations(map(folder.activations, seeded), 2)
        figures["stability"] = _figure([stability(*pair) for pair in pairs])
    report = folder.kept_run(first) / "report.html"
    return Line(first, figures, report.relative_to(folder.path).as_posix() if report.exists() else None)


def _figure(values: Sequence[float]) -> Figure:
    return Figure(fmean(values), stdev(values) if len(values) > 1 else None)

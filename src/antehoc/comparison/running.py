"""`compare`: from data and options to the table and its page."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from antehoc.api import configure_training
from antehoc.classifier import PathLike
from antehoc.comparison.folder import ComparisonFolder, Request
from antehoc.comparison.page import render
from antehoc.comparison.rows import list_rows
from antehoc.comparison.summary import summarise
from antehoc.comparison.table import Comparison
from antehoc.comparison.trials import Trials
from antehoc.config import METHODS, MethodName, Settings
from antehoc.data.checking import check
from antehoc.data.images.decoding import typical_size
from antehoc.data.notes import log_notes
from antehoc.data.readers.sources import read_dataset
from antehoc.data.splits import assign_splits
from antehoc.errors import AntehocError
from antehoc.features.building import build_backbone
from antehoc.features.sizing import size_for
from antehoc.methods.registry import method_named
from antehoc.storage.folder import RunFolder
from antehoc.storage.outputs import COMPARISON_PAGE, COMPARISON_TABLE, write_output
from antehoc.storage.plan import data_hash
from antehoc.storage.spreadsheets import csv_rows
from antehoc.system.global_state import state_restored
from antehoc.system.tensors import checksum, to_bytes
from antehoc.system.workers import Workers

# Each row sets these for itself, so a preset's values are passed over.
VARIED = {name: getattr(Settings, name) for name in ("method", "seed", "rotation", "random_concepts")}


@state_restored()
def compare(
    data: Any,
    out: PathLike,
    *,
    methods: Sequence[str] = METHODS,
    seeds: int = 3,
    attributes: Any = None,
    config: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Train the methods and two controls on the same splits, and write `compare.csv` and `compare.html`.

    `data` and `options` are those of `train`. With the same `out` again, it trains only what is missing.
    """
    chosen = _checked_methods(methods)
    if not isinstance(seeds, int) or seeds < 1:
        raise AntehocError(f"seeds is {seeds!r}. Give how many each row is trained with, 1 or more.")
    if fixed := [name for name in VARIED if name in options]:
        raise AntehocError(
            f"A comparison sets {fixed[0]} for each row. Leave it out, and choose with methods and seeds."
        )
    settings, hardware, own = configure_training(options | VARIED, config)
    if (hardware.devices or 1) > 1 or (workers := Workers(hardware)).count > 1:
        raise AntehocError(
            "A comparison runs on one device. Leave --devices out and start it without torchrun; "
            "to use several, give each a comparison with its own --methods and --out."
        )
    folder = ComparisonFolder(Path(out).expanduser())
    folder.check_place()

    # Passed on as if the user had made them, so that `parts` too keeps off the validation images.
    dataset = replace(assign_splits(check(read_dataset(data, attributes, settings)), 0), made_splits=())
    size = settings.size or size_for(typical_size(dataset.pictures), settings)
    backbone = build_backbone(settings, size, own)
    settings = replace(settings, size=backbone.size)
    identity = None if own is None else checksum(repr(own).encode() + to_bytes(own.state_dict()))
    request = Request(settings, data_hash(dataset), identity)
    folder.check_same(request)
    log_notes(dataset.notes)

    trials = Trials(dataset, settings, backbone, own, workers, folder)
    rows = list_rows(chosen, settings, dataset)
    with RunFolder(folder.path).locked():
        folder.begin(request)
        trials.run(rows, seeds)
        named = isinstance(data, str | os.PathLike)
        comparison = summarise(trials, rows, seeds, Path(data if named else folder.path).resolve().name)
        records = comparison.to_dicts()
        with csv_rows(folder.table, COMPARISON_TABLE, list(records[0])) as add:
            for record in records:
                add(record)
        write_output(folder.page, COMPARISON_PAGE, render(comparison).encode(errors="replace"))
    return comparison


def _checked_methods(methods: Sequence[str]) -> list[MethodName]:
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    if not names:
        raise AntehocError(f"There is no method to compare. Choose from: {', '.join(METHODS)}.")
    for name in names:
        method_named(name)
    return cast(list[MethodName], names)

"""Segmentation masks among the images of class folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from antehoc.data.listing import counted
from antehoc.data.notes import Note
from antehoc.data.samples import Sample

WORDS = r"(?:(?:seg|bin|gt)?mask|seg|segmentation|segmap|gt|ground[\W_]?truth|label|annotation|trimap)s?"
MASK_FOLDER = re.compile(rf"(?<![a-z]){WORDS}(?![a-z])|^segmentation", re.IGNORECASE)
AFFIX = re.compile(rf"[ _.-]+{WORDS}(?:[ _.-]*\d{{1,2}})?$|(?<=\d){WORDS}$|^{WORDS}[ _.-]+")
HINTS = ("mask", "seg", "gt", "truth", "label", "annotation", "trimap")  # a fast test that most data fails
SAMPLED = 3
FLAT_SHARE = 0.85  # of a mask's pixels have its commonest four greys; JPEG noise takes some


def without_masks(samples: list[Sample], notes: list[Note]) -> list[Sample]:
    """The samples but those named as the mask of another, which are counted in `notes`."""
    names = [sample.picture.name.lower() for sample in samples]
    text = "/".join(names)
    if not any(hint in text for hint in HINTS):
        return samples
    places = [name.rpartition(".")[0].rpartition("/")[::2] for name in names]  # folder and stem
    present = set(places)
    masks = {
        row
        for row, (folder, stem) in enumerate(places)
        if AFFIX.search(stem) and (folder, AFFIX.sub("", stem)) in present
    }
    masks |= _in_mask_folders(samples, places)
    if not masks:
        return samples
    left_out = [samples[row].picture.name for row in sorted(masks)]
    message = f"{counted(left_out, 'file')} left out as masks of other images. To use them, give a table."
    notes.append(Note("skipped", left_out[0], message))
    kept = [sample for row, sample in enumerate(samples) if row not in masks]
    return _classes_below(kept) if len({sample.label for sample in kept}) == 1 else kept


def _in_mask_folders(samples: Sequence[Sample], places: Sequence[tuple[str, str]]) -> set[int]:
    """A class may be called `mask` and number its files as the others do, so the pixels decide."""
    suspects, photos = defaultdict(list), {}
    marks = {folder: MASK_FOLDER.findall(folder) for folder in {folder for folder, _ in places}}
    fewest = min(map(len, marks.values()))  # a word in every path, such as `seg_train`, says nothing
    for row, (folder, stem) in enumerate(places):
        if len(marks[folder]) > fewest:
            suspects[folder].append(row)
        else:
            photos[stem] = row
    masks: set[int] = set()
    for rows in suspects.values():
        twins = [(row, photos[stem]) for row in rows if (stem := AFFIX.sub("", places[row][1])) in photos]
        if 2 * len(twins) > len(rows) and all(
            _flatness(samples[mask]) > max(FLAT_SHARE, _flatness(samples[photo]))
            for mask, photo in twins[:SAMPLED]
        ):
            masks.update(rows)
    return masks


def _flatness(sample: Sample) -> float:
    assert isinstance(sample.picture.source, Path)
    try:
        with Image.open(sample.picture.source) as image:
            small = image.resize((64, 64), Image.Resampling.NEAREST).convert("F")
    except Exception:  # a damaged file is named later, when all are decoded
        return 0
    counts = sorted(count for count, _ in small.getcolors(64 * 64) or ())
    return sum(counts[-4:]) / (64 * 64)


def _classes_below(samples: list[Sample]) -> list[Sample]:
    """Once `masks/cat` is gone, the class of `images/cat` is `cat`."""
    below = [f"/{s.picture.name}".partition(f"/{s.label}/")[2].split("/") for s in samples]
    if any(len(parts) < 2 for parts in below):
        return samples
    return [sample._replace(label=parts[0]) for sample, parts in zip(samples, below, strict=True)]

"""Segmentation masks among the images of class folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from antehoc.data.listing import folder_and_stem, mentions
from antehoc.data.notes import Note, file_notes
from antehoc.data.samples import Sample

WORDS = r"(?:(?:seg|bin|gt)?mask|seg|segmentation|segmap|gt|ground[\W_]?truth|label|annotation|trimap)s?"
MASK_FOLDER = re.compile(rf"(?<![a-z]){WORDS}(?![a-z])|^segmentation", re.IGNORECASE)
AFFIX = re.compile(rf"[ _.-]+{WORDS}(?:[ _.-]*\d{{1,2}})?$|(?<=\d){WORDS}$|^{WORDS}[ _.-]+")
HINTS = "mask seg gt truth label annotation trimap"
SAMPLED = 3
FLAT_SHARE = 0.85  # of a mask's pixels have its commonest four greys; JPEG noise takes some


def without_masks(samples: list[Sample], notes: list[Note]) -> list[Sample]:
    """The samples but those named as the mask of another, which are counted in `notes`."""
    if not mentions((sample.picture.name for sample in samples), HINTS):
        return samples
    places = [folder_and_stem(sample.picture.name.lower()) for sample in samples]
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
    rest = "left out as masks of other images. To use them, give a table."
    notes += file_notes("skipped", left_out, "file", rest)
    kept = [sample for row, sample in enumerate(samples) if row not in masks]
    return _classes_below(kept) if len({sample.label for sample in kept}) == 1 else kept


def _in_mask_folders(samples: Sequence[Sample], places: Sequence[tuple[str, str]]) -> set[int]:
    """A class may be called `mask` and number its files as the others do, so the pixels decide."""
    suspects, photos = defaultdict(list), {}
    marks = {folder: MASK_FOLDER.findall(folder) for folder in {folder for folder, _ in places}}
    fewest = min(map(len, marks.values()))  # a word in every path, as in `seg_train`, is no sign
    for row, (folder, stem) in enumerate(places):
        if len(marks[folder]) > fewest:
            suspects[folder].append(row)
        else:
            photos[stem] = row
    masks: set[int] = set()
    for rows in suspects.values():
        stems = {row: AFFIX.sub("", places[row][1]) for row in rows}
        twins = [(samples[row], samples[photos[stem]]) for row, stem in stems.items() if stem in photos]
        flatter = (_flatness(mask) > max(FLAT_SHARE, _flatness(photo)) for mask, photo in twins[:SAMPLED])
        if 2 * len(twins) > len(rows) and all(flatter):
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

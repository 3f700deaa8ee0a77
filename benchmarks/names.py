"""How many concepts `name` gives a body part, and how often that is the annotated part on which they peak.

python benchmarks/names.py RUN CUB_200_2011
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from measuring import show
from PIL import Image
from quality import TOP_IMAGES, part_places

import antehoc
from antehoc.features.geometry import peak_positions

# The annotated parts that a word stands for, where that is not the word itself.
MEANINGS = {"head": {"crown", "forehead", "eye", "nape", "throat", "beak"}, "legs": {"leg"}}


def peak_parts(model: antehoc.Classifier, root: Path) -> list[str]:
    """For each concept, the part that is most often nearest to its peak in its strongest test images."""
    places, pictures = part_places(root), model.run.dataset.split("test").pictures
    batches = [
        (each.activations, peak_positions(each.maps)) for each in model.predictor.outputs(pictures, maps=True)
    ]
    activations, peaks = map(np.concatenate, zip(*batches, strict=True))
    parts = []
    for column in range(len(model.concepts)):
        nearest = Counter()
        for row in np.argsort(-activations[:, column])[:TOP_IMAGES]:
            peak = peaks[row, column] * Image.open(pictures[row].source).size
            nearest[min((np.hypot(*(peak - at)), name) for name, at in places[pictures[row].name])[1]] += 1
        parts.append(nearest.most_common(1)[0][0])
    return parts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("cub", type=Path)
    arguments = parser.parse_args()
    model, started = antehoc.load(arguments.run), time.perf_counter()
    words = [(concept.suggestion or "-").split()[-1] for concept in model.name()]
    seconds, truths = time.perf_counter() - started, peak_parts(model, arguments.cub)
    named = [(word, truth) for word, truth in zip(words, truths, strict=True) if word in {*truths, *MEANINGS}]
    right = np.array([truth in MEANINGS.get(word, {word}) for word, truth in named])
    is_head = np.array([word == "head" for word, _ in named])
    figures = {"with_a_part": len(named) / len(words), "right": right.mean(), "called_head": is_head.mean()}
    show("names", seconds=seconds, right_without_head=right[~is_head].mean(), **figures)

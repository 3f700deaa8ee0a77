"""How alike each concept's top images are, for the paper's decoder ablation (its Figure 5).

    python benchmarks/likeness.py RUN...

Likeness is the mean correlation between the pixels of a concept's five strongest training images, at 8 x 8.
Purity is the share of those images that have the most common class among them.
"""

import sys
from collections import Counter

import numpy as np
from measuring import show

import antehoc
from antehoc.concepts.concept import opened

for run in sys.argv[1:]:
    likeness, purity = [], []
    for concept in antehoc.load(run).concepts:
        top = concept.examples[:5]
        pixels = np.stack([np.asarray(opened(example.context).resize((8, 8))).ravel() for example in top])
        likeness.append(np.corrcoef(pixels)[np.triu_indices(len(top), 1)].mean())
        purity.append(max(Counter(example.label for example in top).values()) / len(top))
    show(run, likeness=float(np.mean(likeness)), purity=float(np.mean(purity)))

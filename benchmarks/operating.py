"""What an operating point gives on test images, beside the reference head at the same recall.

python benchmarks/operating.py DATA CLASS [--recall 0.9] [--seeds 3]
"""

import argparse
from pathlib import Path

import numpy as np
from measuring import show

import antehoc

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("label")
    parser.add_argument("--recall", type=float, default=0.9)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--size", type=int)
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        model = antehoc.train(
            arguments.data, recall={arguments.label: arguments.recall}, seed=seed, size=arguments.size
        )
        label, test, figures = (
            model.classes.index(arguments.label),
            model.run.dataset.split("test"),
            model.evaluate(),
        )
        logits = np.concatenate([each.reference_logits for each in model.predictor.outputs(test.pictures)])
        odds, tested = model.net.task.log_odds(logits, label), figures.by_class[label]
        threshold = np.quantile(odds[test.labels == label], 1 - tested.recall)
        show(
            f"seed {seed}",
            recall=tested.recall,
            false_alarms=tested.false_alarms,
            expected_false_alarms=figures.operating_points[0].false_alarms,
            reference_false_alarms=float(np.mean(odds[test.labels != label] > threshold)),
            auc=figures.auc,
        )

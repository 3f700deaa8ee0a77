"""Training steps of ResNet-18 at 32 px: against a plain fp32 loop, and method against method.

python benchmarks/step.py [--batch-size 128] [--steps 3] [--compile]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict
from statistics import median

import torch
from measuring import show

from antehoc import ConceptNet, Objective
from antehoc.config import Hardware, Settings
from antehoc.features.timm_models import create_body
from antehoc.system.workers import Workers
from antehoc.training.batches import Batch
from antehoc.training.stages import end_to_end_optimizer
from antehoc.training.step import Step

CIFAR_EPOCH = 50_000
ROUNDS = 5

Loop = Callable[[int], float]  # from a number of steps to the seconds that each took


def objective_for(settings: Settings, workers: Workers, attributes: int) -> Objective:
    body = create_body("resnet18", 32, pretrained=False, trainable=True)
    net = ConceptNet(body, 10, 10, method=settings.method, attributes=attributes, size=32)
    return Objective(net.to(workers.device), **asdict(settings))


def seconds_a_step(step: Callable[[], object], count: int, device: torch.device) -> float:
    """The first step is not timed: it finds the memory as the loop before has left it."""
    for repeats in (1, count):
        started = time.perf_counter()
        for _ in range(repeats):
            step()
        torch.zeros(1, device=device).item()  # waits for the device
    return (time.perf_counter() - started) / count


def tuned(settings: Settings, workers: Workers, batch: Batch) -> Loop:
    """What `antehoc train` runs, augmentation included."""
    objective = objective_for(settings, workers, 0 if batch.attributes is None else 10)
    step = Step(objective, end_to_end_optimizer(objective), workers, end_to_end=True, augmented=True)

    def loop(count: int) -> float:
        with step.warm():
            return seconds_a_step(lambda: step(batch, pace=0.01), count, workers.device)

    return loop


def plain(settings: Settings, workers: Workers, batch: Batch) -> Loop:
    """The same model and losses as PyTorch's tutorials would train them; it does not even augment."""
    objective = objective_for(settings, workers, 10)
    optimizer = torch.optim.SGD(objective.parameters(), 1e-3, momentum=0.9)
    images = objective.net.backbone.normalise(batch.images).contiguous()

    def step() -> None:
        optimizer.zero_grad()
        objective(images, batch.labels, batch.attributes).total.backward()
        optimizer.step()

    return lambda count: seconds_a_step(step, count, workers.device)


def compare_steps(
    batch_size: int = 128, steps: int = 3, *, compiled: bool = False, methods: bool = True
) -> None:
    workers = Workers(Hardware(compile=compiled))
    images = torch.randint(256, (batch_size, 32, 32, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
    targets = torch.randint(10, (batch_size,)), torch.rand(batch_size, 10).round()
    batch = Batch(*(values.to(workers.device) for values in (*targets, images)))
    all_heads = Settings(method="sarkar", tune="scratch", rotation=True)
    loops = {
        "plain, all heads": plain(all_heads, workers, batch),
        "all heads": tuned(all_heads, workers, batch),
    }
    for method in ("sarkar", "cbm", "senn") if methods else ():
        own = batch if method == "cbm" else batch._replace(attributes=None)
        loops[method] = tuned(Settings(method=method, tune="scratch"), workers, own)

    # The loops take turns, and a ratio is the median of the rounds' own, because a machine's speed drifts.
    for loop in loops.values():
        loop(1)
    rounds = [{name: loop(steps) for name, loop in loops.items()} for _ in range(ROUNDS)]

    def ratio(one: str, other: str) -> float:
        return median(each[one] / each[other] for each in rounds)

    for name in loops:
        took = median(each[name] for each in rounds)
        show(
            f"step: {name}",
            images_a_second=batch_size / took,
            cifar_epoch_seconds=took * CIFAR_EPOCH / batch_size,
        )
    show("training step", times_as_fast=ratio("plain, all heads", "all heads"))
    if methods:
        show("time against cbm", sarkar=ratio("sarkar", "cbm"), senn=ratio("senn", "cbm"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--no-methods", action="store_true", help="leave out the comparison of methods")
    arguments = parser.parse_args()
    compare_steps(
        arguments.batch_size, arguments.steps, compiled=arguments.compile, methods=not arguments.no_methods
    )

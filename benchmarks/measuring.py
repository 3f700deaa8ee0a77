"""Timing whole processes, as a user meets them."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Measured(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory
    output: str

    def last_json(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


def measure(*arguments: object, cache: Path | None = None) -> Measured:
    """Run Python with these arguments, start-up included."""
    environment = os.environ | ({"ANTEHOC_CACHE": str(cache)} if cache else {})
    # A child's peak memory starts at its parent's, so this file runs as a small process in between.
    line = [sys.executable, __file__, *map(str, arguments)]
    finished = subprocess.run(line, stdout=subprocess.PIPE, text=True, env=environment)
    if finished.returncode:
        raise SystemExit(f"Failed: {arguments}")
    return Measured(*json.loads(finished.stdout))


def measure_child(arguments: list[str]) -> Measured:
    started = time.perf_counter()
    child = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)
    if child.returncode not in (
        0,
        1 if "monitor" in arguments else 0,
    ):  # there, 1 says that the images changed
        raise SystemExit(child.returncode)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Measured(time.perf_counter() - started, peak, child.stdout)


def command(*arguments: object, cache: Path | None = None) -> Measured:
    return measure("-m", "antehoc", *arguments, cache=cache)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def show(name: str, **figures: object) -> None:
    rounded = {key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"what": name} | rounded), flush=True)


def photos_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[jJ][pP]*[gG]"))


if __name__ == "__main__":
    print(json.dumps(measure_child(sys.argv[1:])))

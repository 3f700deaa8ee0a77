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
    status: int

    def last_json(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


def measure(*arguments: object, cache: Path | None = None, may_alarm: bool = False) -> Measured:
    """Run Python with these arguments, start-up included. An alarm is status 1 after some output."""
    environment = os.environ | ({"ANTEHOC_CACHE": str(cache)} if cache else {})
    # A child's peak memory starts at its parent's, so this file runs as a small process in between.
    line = [sys.executable, __file__, *map(str, arguments)]
    measured = Measured(*json.loads(subprocess.check_output(line, text=True, env=environment)))
    if measured.status and not (may_alarm and measured.status == 1 and measured.output):
        raise SystemExit(f"Failed: {arguments}")
    return measured


def measure_child(arguments: list[str]) -> Measured:
    started = time.perf_counter()
    child = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Measured(time.perf_counter() - started, peak, child.stdout, child.returncode)


def command(*arguments: object, cache: Path | None = None, may_alarm: bool = False) -> Measured:
    return measure("-m", "antehoc", *arguments, cache=cache, may_alarm=may_alarm)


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

"""Timing whole processes, as a user meets them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Measured(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory
    output: str

    def last_json(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


def measure(*arguments: object, python: str = sys.executable, cache: Path | None = None) -> Measured:
    """Run Python with these arguments, start-up included."""
    environment = os.environ | ({"ANTEHOC_CACHE": str(cache)} if cache else {})
    started = time.perf_counter()
    with subprocess.Popen(
        [python, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=environment
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {arguments}")
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return Measured(time.perf_counter() - started, usage.ru_maxrss / unit, output)


def command(*arguments: object, cache: Path | None = None) -> Measured:
    return measure("-m", "antehoc", *arguments, cache=cache)


def show(name: str, **figures: object) -> None:
    rounded = {key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"what": name} | rounded), flush=True)


def photos_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[jJ][pP]*[gG]"))

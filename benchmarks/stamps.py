"""Whether a planted stamp is found, and whether one ban cures it.

    python benchmarks/stamps.py CLEAN STAMPED...

CLEAN has train/ and test/. In each STAMPED copy, one class's training images and all test images are stamped.
"""

import argparse
import time
from pathlib import Path

from measuring import show

import antehoc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path)
    parser.add_argument("stamped", type=Path, nargs="+")
    arguments = parser.parse_args()
    innocent = antehoc.train(arguments.clean)
    show("never saw a stamp", alarms=sum(finding.kind == "stamp" for finding in innocent.run.info.findings))
    for folder in arguments.stamped:
        fooled = antehoc.train(folder, size=innocent.settings.size)
        findings = fooled.run.info.findings
        rank = next((rank for rank, finding in enumerate(findings) if finding.kind == "stamp"), None)
        if rank is None:
            show(folder.name, found=False)
            continue
        started = time.perf_counter()
        cured = fooled.edit(ban=findings[rank].concepts[0])
        figures = {
            "finding": rank + 1,
            "effect": findings[rank].effect,
            "edit_seconds": time.perf_counter() - started,
        }
        for name, model in {"innocent": innocent, "fooled": fooled, "cured": cured}.items():
            figures[f"{name}_clean"] = model.evaluate(arguments.clean / "test").accuracy
            figures[f"{name}_stamped"] = model.evaluate(folder / "test").accuracy
        show(
            folder.name, alarms_after=sum(each.kind == "stamp" for each in cured.run.info.findings), **figures
        )


if __name__ == "__main__":
    main()

"""The whole story on drawn creatures: a planted stamp is found, banned and cured."""

import random
from dataclasses import dataclass
from pathlib import Path

from antehoc.api import train
from antehoc.concepts.audit.finding import Finding
from antehoc.demo.creatures import SPECIES, draw_creature, stamp, write_creatures
from antehoc.errors import AntehocError
from antehoc.explanation.explanation import Explanation
from antehoc.features.timm_models import create_body
from antehoc.storage.folder import RunFolder
from antehoc.storage.run import read_info
from antehoc.system.progress import log

STAMPED_SPECIES = "flimmet"
STAMPED_SHARE = 0.95
SIZE = 168
TRIALS_PER_SPECIES = 20


@dataclass(frozen=True)
class Story:
    """What happened. The pairs hold the model before and after the ban."""

    species: str
    finding: Finding
    folders: tuple[Path, Path]
    clean_accuracy: tuple[float, float]
    stamped_accuracy: tuple[float, float]
    explanations: tuple[Explanation, Explanation]  # of one stamped creature of that species


def run_demo(out: Path, backbone: str, *, overwrite: bool) -> Story:
    """Train in `out`, with the images in `out/creatures` and the corrected run in `out/cured`."""
    folder, creatures, cured = RunFolder(out), out / "creatures", out / "cured"
    earlier_demo = folder.has_run() and read_info(folder).source == str(creatures.resolve())
    folder.check_writable(replace=overwrite or earlier_demo)
    if creatures.exists() and not earlier_demo:
        raise AntehocError(f"{creatures} exists already. Choose another --out, or remove that folder.")
    RunFolder(cured).check_writable(replace=overwrite or earlier_demo)
    create_body(
        backbone, SIZE, pretrained=True, trainable=False
    )  # a failed download must leave nothing behind

    log.info("Drawing creatures, with a stamp on %.0f%% of the %ss.", 100 * STAMPED_SHARE, STAMPED_SPECIES)
    write_creatures(creatures, size=SIZE, stamped={STAMPED_SPECIES: STAMPED_SHARE})
    (creatures / "attributes.csv").unlink()  # the demo discovers its concepts
    before = train(creatures, out, backbone=backbone, size=SIZE, overwrite=overwrite or earlier_demo)
    findings = before.run.info.findings
    if not findings or findings[0].kind != "stamp":
        raise AntehocError(
            f"The audit found no stamp with {backbone}. See {out / 'report.html'} for what it uses."
        )
    log.info("Banning %s and fitting again.", findings[0].concepts[0])
    after = before.edit(ban=findings[0].concepts[0], out=cured, overwrite=overwrite or earlier_demo)

    rng = random.Random(1)
    labels = [species for species in SPECIES for _ in range(TRIALS_PER_SPECIES)]
    images = [stamp(draw_creature(species, rng, SIZE).image, rng) for species in labels]
    shown = creatures / "stamped.png"
    images[labels.index(STAMPED_SPECIES)].save(shown)
    whys = before.explain(shown), after.explain(shown)
    for why, place in zip(whys, (out, cured), strict=True):
        if earlier_demo:
            (place / "why.png").unlink(missing_ok=True)
        why.plot(place / "why.png")
    return Story(
        STAMPED_SPECIES,
        findings[0],
        (out, cured),
        (before.test_figures.accuracy, after.test_figures.accuracy),
        (before.evaluate((images, labels)).accuracy, after.evaluate((images, labels)).accuracy),
        whys,
    )

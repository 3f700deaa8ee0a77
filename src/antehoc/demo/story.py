"""The whole story on drawn creatures: a stamp and a habitat give the species away, until they are cured."""

import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from antehoc.api import train
from antehoc.classifier import Classifier
from antehoc.concepts.audit.finding import Finding
from antehoc.demo.creatures import HOMES, SPECIES, draw_creature, stamp, write_creatures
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
AT_HOME = 20  # training images of each species
HABITATS_RUN = "habitats"


@dataclass(frozen=True)
class Act:
    """One shortcut and its cure. The pairs hold the model before and after."""

    shortcut: str
    finding: Finding | None
    cure: str
    folders: tuple[Path, Path]
    accuracies: dict[str, tuple[float, float]]  # by the kind of images
    explanations: tuple[Explanation, Explanation]  # of one image


def run_demo(out: Path, backbone: str, *, overwrite: bool) -> tuple[Act, Act]:
    """The stamp's run is `out`, with the habitats' inside. Each holds its `creatures` and a `cured` run."""
    replaces = [_check_place(place, overwrite) for place in (out, out / HABITATS_RUN)]
    # A failed download must leave nothing behind.
    create_body(backbone, SIZE, pretrained=True, trainable=False)
    return _stamp_act(out, backbone, replaces[0]), _habitat_act(out / HABITATS_RUN, backbone, replaces[1])


def _check_place(out: Path, overwrite: bool) -> bool:
    """Whether the runs there may be replaced."""
    folder, creatures = RunFolder(out), out / "creatures"
    earlier_demo = folder.has_run() and read_info(folder).source == str(creatures.resolve())
    folder.check_writable(replace=overwrite or earlier_demo)
    if creatures.exists() and not earlier_demo:
        raise AntehocError(f"{creatures} exists already. Choose another --out, or remove that folder.")
    RunFolder(out / "cured").check_writable(replace=overwrite or earlier_demo)
    return overwrite or earlier_demo


def _stamp_act(out: Path, backbone: str, overwrite: bool) -> Act:
    log.info("Drawing creatures, with a stamp on %.0f%% of the %ss.", 100 * STAMPED_SHARE, STAMPED_SPECIES)
    write_creatures(out / "creatures", size=SIZE, stamped={STAMPED_SPECIES: STAMPED_SHARE})
    before = _trained(out, backbone, overwrite)
    finding = next((each for each in before.run.info.findings if each.kind == "stamp"), None)
    if finding is None:
        raise AntehocError(
            f"The audit found no stamp with {backbone}. See {out / 'report.html'} for what it uses."
        )
    log.info("Banning %s and fitting again.", finding.concepts[0])
    after = before.edit(ban=finding.concepts[0], out=out / "cured", overwrite=overwrite)

    rng = random.Random(1)
    labels = [species for species in SPECIES for _ in range(TRIALS_PER_SPECIES)]
    images = [stamp(draw_creature(species, rng, SIZE).image, rng) for species in labels]
    stamped = before.evaluate((images, labels)).accuracy, after.evaluate((images, labels)).accuracy
    return Act(
        f"Nearly every {STAMPED_SPECIES} in the training images had a stamp.",
        finding,
        f"--ban {finding.concepts[0]}",
        (out, out / "cured"),
        {
            "clean creatures": (before.test_figures.accuracy, after.test_figures.accuracy),
            "stamped creatures": stamped,
        },
        _explained(before, after, images[labels.index(STAMPED_SPECIES)], out / "creatures" / "stamped.png"),
    )


def _habitat_act(out: Path, backbone: str, overwrite: bool) -> Act:
    log.info("Drawing each species in a habitat of its own.")
    write_creatures(out / "creatures", train=AT_HOME, test=2 * len(HOMES), size=3 * SIZE // 2, at_home=True)
    before = _trained(out, backbone, overwrite)
    log.info("Fitting again, on the creatures alone.")
    after = before.edit(subject="auto", out=out / "cured", overwrite=overwrite)
    assert after.consequences is not None
    mended = [each.image for each in after.consequences.answers if each.after == each.truth]
    shown = out / "creatures" / (mended or [before.run.dataset.split("test").pictures[0].name])[0]
    return Act(
        "In the training images, each species lived in a habitat of its own.",
        next((each for each in before.run.info.findings if each.is_of_surroundings), None),
        "--subject auto",
        (out, out / "cured"),
        {"creatures in any habitat": (before.test_figures.accuracy, after.test_figures.accuracy)},
        _explained(before, after, Image.open(shown), out / "creatures" / "abroad.png"),
    )


def _trained(out: Path, backbone: str, overwrite: bool) -> Classifier:
    (out / "creatures" / "attributes.csv").unlink()  # the demo discovers its concepts
    return train(out / "creatures", out, backbone=backbone, size=SIZE, overwrite=overwrite)


def _explained(
    before: Classifier, after: Classifier, image: Image.Image, path: Path
) -> tuple[Explanation, Explanation]:
    """The image is saved at `path`, and each explanation is drawn into its run."""
    image.save(path)
    whys = before.explain(path), after.explain(path)
    for why, model in zip(whys, (before, after), strict=True):
        why.plot(Path(model.folder or "") / "why.png")
    return whys

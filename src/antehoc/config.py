"""Every training option, declared once. `None` means that it is chosen from the data and recorded."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from antehoc.errors import AntehocError, unknown

Record = TypeVar("Record")

MethodName = Literal["parts", "sarkar", "cbm", "senn"]
Tune = Literal["frozen", "finetune", "scratch"]

METHODS: tuple[MethodName, ...] = get_args(MethodName)
PRESETS = files("antehoc") / "presets"
DEFAULT_BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
OWN_BACKBONE = "own"  # stands in `settings.backbone` for a module that the user gave


def option(default: Any, help: str, group: str, least: float | None = None, most: float | None = None) -> Any:
    """A field that is also a command-line option and a key of `--config` files."""
    return field(default=default, metadata={"help": help, "group": group, "ge": least, "le": most})


@dataclass(frozen=True)
class DataOptions:
    """How to read DATA."""

    image_column: str | None = option(None, "The table's column of image paths or bytes.", "Data")
    label_column: str | None = option(None, "The table's column of classes.", "Data")
    split_column: str | None = option(None, "The table's column of train, val or test.", "Data")
    group_column: str | None = option(None, "The column whose equal values stay in one split.", "Data")
    several_labels: bool | None = option(
        None, "Each label is a yes or no of its own. Default: if any image has several.", "Data"
    )
    attribute_columns: str | None = option(
        None, "The columns that are attributes, separated by commas. Default: all the others.", "Data"
    )
    attribute_level: Literal["image", "class"] | None = option(
        None, "CUB: annotations per image or per class. Default: per image where the folder has them.", "Data"
    )
    attribute_set: Literal["all", "112"] = option("all", "CUB: all 312 attributes or the usual 112.", "Data")
    attribute_values: Literal["binary", "continuous"] = option(
        "binary", "CUB and AwA2: per-class attributes as yes or no, or as shares.", "Data"
    )


@dataclass(frozen=True)
class Settings(DataOptions):
    """Everything that decides which model a training gives."""

    method: MethodName = option("parts", "The kind of concept model.", "Model")
    backbone: str = option(DEFAULT_BACKBONE, "A timm model name.", "Model")
    tune: Tune = option("frozen", "Keep the backbone's weights, train them on, or start them anew.", "Model")
    size: int | None = option(None, "The side in pixels that images are resized to.", "Model", 16, 1024)
    concepts: int | None = option(
        None, "How many concepts to learn (parts: at most), beside any attributes.", "Model", 0, 20_000
    )
    per_class: int = option(5, "parts: the most concepts that one class may use.", "Model", 1, 100)
    normal: str | None = option(
        None,
        "parts: the class that is the absence of evidence; '' for none. Default: one named good, ok or so.",
        "Model",
    )
    anchoring: float | None = option(
        None, "parts: how firmly concepts are held to real patches.", "Model", 0, 1000
    )
    random_concepts: int = option(
        0, "parts, as a control: choose among this many random directions, left untuned.", "Model", 0, 20_000
    )
    rotation: bool = option(False, "sarkar: make the concepts tell how an image is turned.", "Model")
    cbm_training: Literal["joint", "sequential", "independent"] = option(
        "joint", "cbm: how the two halves are trained.", "Model"
    )

    epochs: int | None = option(None, "Passes over the training images.", "Training", 1)
    batch_size: int | None = option(None, "Images a step, over all devices.", "Training", 2)
    learning_rate: float | None = option(None, "The peak of the schedule.", "Training", 0)
    augment: bool = option(True, "Shift, mirror and erase images while a backbone learns.", "Training")
    balance_by: str | None = option(
        None,
        "A column of the table, such as the site: weigh images so that it stops predicting the class.",
        "Training",
    )
    seed: int = option(0, "Decides the splits and every other random choice.", "Training", 0, 2**32 - 1)

    classification_weight: float = option(1.0, "The class labels (L_C in the paper).", "Loss weights", 0)
    reconstruction_weight: float = option(1.0, "The decoder (alpha); 0 leaves it out.", "Loss weights", 0)
    fidelity_weight: float | None = option(
        None,
        "Agreement with the reference head (beta). Default: 1, or 4 for a frozen sarkar.",
        "Loss weights",
        0,
    )
    attribute_weight: float = option(
        10.0, "The annotations (mu); times 4 for a frozen sarkar.", "Loss weights", 0
    )
    rotation_weight: float = option(0.5, "The rotation task (gamma).", "Loss weights", 0)
    stability_weight: float = option(
        0.01, "senn: the gradient penalty; times 100 if frozen.", "Loss weights", 0
    )


@dataclass(frozen=True)
class Hardware:
    """Where and how fast a training runs."""

    accelerator: Literal["auto", "cpu", "cuda", "mps"] = option("auto", "The kind of device.", "Hardware")
    devices: int | None = option(
        None, "Processes on each node. Default: what torchrun or SLURM started, or 1.", "Hardware", 1
    )
    precision: Literal["auto", "bf16", "fp32"] = option(
        "auto", "auto is bf16 where the hardware has it; else a run may predict in int8.", "Hardware"
    )
    compile: bool = option(False, "Compile the training step; pays off in long GPU runs.", "Hardware")
    tensorboard: str | None = option(None, "A folder to write TensorBoard logs to.", "Hardware")


def parse(kind: type[Record], content: Mapping[str, Any] | bytes, origin: str) -> Record:
    """A dataclass from a mapping or from JSON, with its types and ranges checked."""
    from pydantic import TypeAdapter, ValidationError

    adapter = TypeAdapter(kind)
    try:
        return (
            adapter.validate_json(content) if isinstance(content, bytes) else adapter.validate_python(content)
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise AntehocError(": ".join(filter(None, (origin, place, f"{first['msg']}.")))) from None


def configure(
    options: Mapping[str, Any], config: str | os.PathLike[str] | None = None
) -> tuple[Settings, Hardware]:
    """The defaults, overridden by a TOML file or preset, overridden by `options`."""
    merged = ({} if config is None else read_config(config)) | dict(options)
    known = asdict(Settings()) | asdict(Hardware())
    for name in merged:
        if name not in known:
            raise unknown("option", name, known)
    return parse(Settings, merged, "Invalid option"), parse(Hardware, merged, "Invalid option")


def read_config(config: str | os.PathLike[str]) -> dict[str, Any]:
    """The options in a TOML file, or in the preset of that name."""
    presets = {preset.name.removesuffix(".toml"): preset for preset in PRESETS.iterdir()}
    source = Path(config) if Path(config).is_file() else presets.get(str(config))
    if source is None:
        raise AntehocError(f"{config} is neither a file nor a preset ({', '.join(sorted(presets))}).")
    try:
        table = tomllib.loads(source.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AntehocError(f'{config}: {error}. Write it as TOML, with lines like: method = "cbm"') from None
    return {name.replace("-", "_"): value for name, value in table.items()}


def differences(old: Settings, new: Settings) -> list[str]:
    """The options that differ, as `--flag (old, now new)`."""
    pairs = ((entry.name, getattr(old, entry.name), getattr(new, entry.name)) for entry in fields(Settings))
    return [f"--{name.replace('_', '-')} (was {was}, now {now})" for name, was, now in pairs if was != now]

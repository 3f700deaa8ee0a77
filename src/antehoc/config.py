"""Every training option, declared once. `None` means that it is chosen from the data and recorded."""

from dataclasses import dataclass, field
from typing import Any, Literal

Method = Literal["parts", "sarkar", "cbm", "senn"]
Tune = Literal["frozen", "finetune", "scratch"]

DEFAULT_BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"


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

"""What a user would run without antehoc. Each is started as a process of its own by speed.py.

python benchmarks/baselines.py timm FOLDER
python benchmarks/baselines.py concepts FOLDER     (needs pytorch-concepts)
"""

import sys
from pathlib import Path

import torch
from PIL import Image

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"


def timm_features(folder: Path) -> None:
    """Plain fp32 feature extraction at 224 px, as timm's documentation shows it."""
    import timm

    model = timm.create_model(BACKBONE, pretrained=True, num_classes=0, img_size=224).eval()
    transform = timm.data.create_transform(input_size=224, crop_pct=1.0)
    files = sorted(folder.rglob("*.[jJ][pP]*[gG]"))
    with torch.inference_mode():
        for start in range(0, len(files), 16):
            model(
                torch.stack(
                    [transform(Image.open(file).convert("RGB")) for file in files[start : start + 16]]
                )
            )


def concepts_features(folder: Path) -> None:
    """The first step of a frozen pytorch-concepts model; its training would come on top."""
    from torch_concepts.backbone import ImageBackbone

    backbone = ImageBackbone("facebook/dinov2-small")
    files = sorted(folder.rglob("*.[jJ][pP]*[gG]"))
    with torch.inference_mode():
        for start in range(0, len(files), 16):
            backbone([Image.open(file).convert("RGB") for file in files[start : start + 16]])


if __name__ == "__main__":
    {"timm": timm_features, "concepts": concepts_features}[sys.argv[1]](Path(sys.argv[2]))

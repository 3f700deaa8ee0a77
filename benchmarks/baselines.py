"""What a user would run without antehoc. Each is started as a process of its own by speed.py.

python benchmarks/baselines.py timm FOLDER
python benchmarks/baselines.py concepts TABLE     (needs pytorch-concepts and transformers)
"""

import sys
from pathlib import Path

import torch
from measuring import photos_in, show
from PIL import Image
from torch.nn import functional

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
IMAGES_AT_ONCE = 16
EPOCHS, BATCH_SIZE = 20, 64


def in_batches(files: list[Path]) -> list[list[Path]]:
    return [files[start : start + IMAGES_AT_ONCE] for start in range(0, len(files), IMAGES_AT_ONCE)]


def timm_features(folder: Path) -> None:
    """Plain fp32 feature extraction at 224 px, as timm's documentation shows it."""
    import timm

    model = timm.create_model(BACKBONE, pretrained=True, num_classes=0, img_size=224).eval()
    transform = timm.data.create_transform(input_size=224, crop_pct=1.0)
    with torch.inference_mode():
        for files in in_batches(photos_in(folder)):
            model(torch.stack([transform(Image.open(file).convert("RGB")) for file in files]))


def concepts_model(path: Path) -> None:
    """A concept bottleneck model of pytorch-concepts on frozen DINOv2-S, from files to its test accuracy.

    The table has the columns image, label and split, and categorical attributes in all others.
    """
    import pandas as pd
    from torch_concepts import Annotations, ImageBackbone
    from torch_concepts.nn import ConceptBottleneckModel

    table = pd.read_csv(path, dtype="category")
    backbone = ImageBackbone("facebook/dinov2-small")
    with torch.no_grad():
        batches = in_batches([path.parent / name for name in table.pop("image")])
        # Cloned, because the embedding is a view that would keep every patch's token in memory.
        features = torch.cat(
            [backbone([Image.open(file).convert("RGB") for file in files]).clone() for files in batches]
        )
    testing = torch.tensor((table.pop("split") == "test").tolist())
    names = list(table.columns)
    truth = {name: torch.tensor(table[name].cat.codes.tolist()) for name in names}
    annotations = Annotations(
        labels=names, cardinalities=table.nunique().tolist(), types=["categorical"] * len(names)
    )
    model = ConceptBottleneckModel(features.shape[1], annotations, task_names=["label"])
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    training = (~testing).nonzero()[:, 0]
    for _ in range(EPOCHS):
        for rows in training[torch.randperm(len(training))].split(BATCH_SIZE):
            logits = model(query=names, input=features[rows]).logits
            optimizer.zero_grad()
            sum(functional.cross_entropy(logits[name], truth[name][rows]) for name in names).backward()
            optimizer.step()
    answers = model.eval()(query=["label"], input=features[testing]).logits["label"].argmax(1)
    show("pytorch-concepts", accuracy=(answers == truth["label"][testing]).float().mean().item())


if __name__ == "__main__":
    {"timm": timm_features, "concepts": concepts_model}[sys.argv[1]](Path(sys.argv[2]))

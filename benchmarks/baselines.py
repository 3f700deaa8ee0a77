"""What a user would run without antehoc. Each is started as a process of its own by speed.py.

python benchmarks/baselines.py timm FOLDER
python benchmarks/baselines.py convert FILE.xml   (needs openvino, as does the next)
python benchmarks/baselines.py openvino FOLDER FILE.xml
python benchmarks/baselines.py concepts TABLE     (needs pytorch-concepts and transformers)
"""

import sys
from pathlib import Path

import numpy as np
from measuring import photos_in, show
from PIL import Image

sys.modules["openvino_telemetry"] = None  # OpenVINO runs without it, and then reports nothing

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGES_AT_ONCE = 16
EPOCHS, BATCH_SIZE = 20, 64


def in_batches(files: list[Path]) -> list[list[Path]]:
    return [files[start : start + IMAGES_AT_ONCE] for start in range(0, len(files), IMAGES_AT_ONCE)]


def backbone() -> object:
    import timm

    return timm.create_model(BACKBONE, pretrained=True, num_classes=0, img_size=224).eval()


def timm_features(folder: Path) -> None:
    """Plain fp32 feature extraction at 224 px, as timm's documentation shows it."""
    import timm
    import torch

    model = backbone()
    transform = timm.data.create_transform(input_size=224, crop_pct=1.0)
    with torch.inference_mode():
        for files in in_batches(photos_in(folder)):
            model(torch.stack([transform(Image.open(file).convert("RGB")) for file in files]))


def convert(file: Path) -> None:
    import openvino
    import torch

    example = torch.zeros(1, 3, 224, 224)
    openvino.save_model(openvino.convert_model(backbone(), example_input=example, input=example.shape), file)


def openvino_features(folder: Path, file: Path) -> None:
    """With its settings for throughput, which take bf16 where the CPU has it. It needs no PyTorch."""
    import openvino

    model = openvino.compile_model(file, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    queue = openvino.AsyncInferQueue(model)
    for photo in photos_in(folder):
        pixels = np.asarray(Image.open(photo).convert("RGB").resize((224, 224)), np.float32) / 255
        queue.start_async(((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None])
    queue.wait_all()
    show("openvino", precision=model.get_property("INFERENCE_PRECISION_HINT").to_string())


def concepts_model(path: Path) -> None:
    """A concept bottleneck model of pytorch-concepts on frozen DINOv2-S, from files to its test accuracy.

    The table has the columns image, label and split, and categorical attributes in all others.
    """
    import pandas as pd
    import torch
    from torch.nn import functional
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
    works = {
        "timm": timm_features,
        "convert": convert,
        "openvino": openvino_features,
        "concepts": concepts_model,
    }
    works[sys.argv[1]](*map(Path, sys.argv[2:]))

"""The README.md that presents a published run on the Hugging Face Hub."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import timm

from antehoc.config import OWN_BACKBONE, Settings
from antehoc.storage.run_info import RunInfo
from antehoc.system.tensors import checksum
from antehoc.system.terminal import printable

MOST_ROWS = 200
SEAL = "<!-- Written by antehoc, which replaces this card until someone edits it: {} -->\n"
# What Markdown or the Hub would read as markup, a link or a formula; an underscore inside a word is none.
MARKUP = re.compile(r"[\\`*\[\]<>|&$~:@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.", re.IGNORECASE)
# Those of timm's licences that the Hub has an identifier for. It refuses a card with any other.
HUB_LICENSES = (
    "apache-2.0",
    "mit",
    "bsd-3-clause",
    "cc-by-4.0",
    "cc-by-nc-4.0",
    "apple-ascl",
    "gemma",
    "unknown",
)
SHARES = {
    "mean_average_precision": "Mean average precision over the labels",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Accuracy, with every class counting the same",
    "reference_accuracy": "Accuracy of a black box on the same backbone",
    "faithfulness": "Accuracy of the concepts alone",
    "fidelity": "Agreement between the concepts and the black box",
}
PAGE = """\
---
library_name: antehoc
pipeline_tag: image-classification
{origin}tags:
- concept-based
- interpretability
---

# An image classifier that shows its evidence

It tells {classes:,} classes apart, and explains each answer by a sum over its {concepts:,} visual concepts.
It was made with antehoc {version}: method {method}, backbone {backbone} ({tune}), {geometry}.
Download `report.html` to see what each concept looks like.

```python
import antehoc

model = antehoc.load("hf://{repo_id}"{own_backbone})
print(model.explain("photo.jpg"))
```

## Figures

{figures}

## Classes

{class_table}

## Concepts

A name that ends in a question mark is a model's suggestion, which nobody has confirmed.

{concept_table}

## Limits

{limits}

"""
LIMITS = (
    "Every image gets one of these classes, also one that shows none of them.",
    "The figures hold for images like those it was tested on.",
    "A concept's map shows where it responds, but a patch's features depend on the whole image.",
    "An activation can carry more information than the concept's name says.",
    "`examples.json` and `report.html` hold small copies of training images, to which their licence applies.",
)
BLACK_BOX_LIMIT = "The answer comes from the black box, so the concepts can point to another class."


def model_card(info: RunInfo, evaluation: Mapping[str, Any], repo_id: str) -> str:
    """The card's text. `evaluation` is the content of `evaluation.json`."""
    settings, accuracies = info.settings, evaluation["class_accuracy"]
    figures = [("Images judged", f"{evaluation['images']:,}")]
    shares = {title: evaluation.get(name) for name, title in SHARES.items()}
    figures += [(title, f"{share:.1%}") for title, share in shares.items() if share is not None]
    figures += [("Concepts an answer", f"{evaluation['concepts_per_answer']:.1f}")]
    classes = [(name, f"{accuracies[name]:.1%}" if name in accuracies else "") for name in info.classes]
    concepts = [
        (each.id, "" if each.title == each.id else each.title, each.kind, f"{each.presence:.0%}")
        for each in info.concepts
    ]
    limits = list(LIMITS) if info.method.answers_by_concepts else [*LIMITS, BLACK_BOX_LIMIT]
    limits += [_text(note["message"]) for note in evaluation["notes"]]
    page = PAGE.format(
        origin="".join(f"{key}: {value}\n" for key, value in _origin(settings).items() if value),
        classes=len(classes),
        concepts=len(concepts),
        version=_text(info.antehoc),
        method=settings.method,
        backbone=_text(settings.backbone),
        tune=settings.tune,
        geometry=info.geometry,
        repo_id=repo_id,
        own_backbone=", backbone=module" * (settings.backbone == OWN_BACKBONE),
        figures=_table(("Figure", "Value"), figures),
        class_table=_table(("Class", "Accuracy"), classes),
        concept_table=_table(("Id", "Name", "Kind", "Training images that show it"), concepts),
        limits="\n".join(f"- {limit}" for limit in limits),
    )
    return page + SEAL.format(checksum(page.encode()))


def is_untouched_card(content: bytes) -> bool:
    """Whether this is what `model_card` wrote, so that replacing it loses nobody's words."""
    *page, seal = content.splitlines(keepends=True) or [b""]
    return seal == SEAL.format(checksum(b"".join(page))).encode()


def _origin(settings: Settings) -> dict[str, str | None]:
    """Whose pretrained weights the run carries, and on what terms, in the Hub's fields."""
    config = timm.models.get_pretrained_cfg(settings.backbone)
    if config is None or settings.tune == "scratch":  # the user's own module, or the user's own weights
        return {}
    origin = {"base_model": config.hf_hub_id, "license": config.license}
    if config.license and config.license not in HUB_LICENSES:
        origin |= {"license": "other", "license_name": config.license}
    return origin


def _table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows[:MOST_ROWS]]
    table = "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)
    return table + f"\n\nAnother {len(rows) - MOST_ROWS:,} are in `run.json`." * (len(rows) > MOST_ROWS)


def _text(words: str) -> str:
    """One line that renders as typed."""
    line = printable(" ".join(words.split()))
    return MARKUP.sub(lambda match: f"&#{ord(match[0])};", line)

"""The answer for an image, without its reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from antehoc.system.arrays import Floats


@dataclass(frozen=True)
class Prediction:
    """The answer for one image, or in `error` the reason that there is none."""

    image: str
    label: str | None = None
    probability: float | None = None
    unfamiliar: bool | None = None  # its familiarity is below the run's threshold
    activations: dict[str, float] | None = None  # by concept id, where asked for
    error: str | None = None
    subject_found: bool | None = None  # for a model that looks only at the subject
    familiarity: float | None = None  # its likeness to the training images, from 0 to 1
    labels: list[str] | None = None  # where there may be any number; `label` is the likeliest of them
    probabilities: dict[str, float] | None = None  # by class, where asked for

    def to_dict(self) -> dict[str, Any]:
        """The object that `antehoc predict --json` prints."""
        always = ("label", "probability")
        return {name: value for name, value in vars(self).items() if value is not None or name in always}


class Predictions(list[Prediction]):
    """Predictions in the order of their images."""

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.json_normalize([prediction.to_dict() for prediction in self])

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20)


class Answers(NamedTuple):
    """What a model makes of a batch, with a row an image. The names are those of the ONNX file's outputs."""

    found: "NDArray[np.bool_]"  # for each class
    probabilities: "Floats"
    activations: "Floats"
    unfamiliar: "NDArray[np.bool_]"
    familiarity: "Floats"
    subject_found: "NDArray[np.bool_] | None" = None

    def predictions(
        self,
        images: Sequence[str],
        classes: Sequence[str],
        concepts: Sequence[str] | None,
        *,
        several: bool,
        probabilities: bool,
    ) -> Iterator[Prediction]:
        """With the ids of the `concepts`, they have the activations."""
        for row, (image, chances) in enumerate(zip(images, self.probabilities, strict=True)):
            found = sorted(self.found[row].nonzero()[0], key=lambda label: -chances[label])
            labels = [classes[label] for label in found]
            yield Prediction(
                image=image,
                label=labels[0] if labels else None,
                probability=float(chances[found[0]]) if labels else None,
                unfamiliar=bool(self.unfamiliar[row]),
                familiarity=float(self.familiarity[row]),
                labels=labels if several else None,
                subject_found=None if self.subject_found is None else bool(self.subject_found[row]),
                activations=None if concepts is None else _by_name(concepts, self.activations[row]),
                probabilities=_by_name(classes, chances) if probabilities else None,
            )


def _by_name(names: Sequence[str], values: "Floats") -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))

"""The answer for an image, without its reasons."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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

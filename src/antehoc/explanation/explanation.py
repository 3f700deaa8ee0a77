"""An answer's breakdown, in the forms that users look at."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from antehoc.explanation.breakdown import Breakdown
from antehoc.storage.outputs import PLOT, write_output
from antehoc.system.terminal import printable

if TYPE_CHECKING:
    import pandas as pd


class Explanation(Breakdown):
    """Why the model gave its answer. It draws itself in a notebook."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `antehoc explain --json` prints."""
        if not self.task.several:
            return self._one_label()
        explanations = [each._one_label() for each in self.each() if self.labels]
        return self._one_label() | {"labels": self.labels, "explanations": explanations}

    def _one_label(self) -> dict[str, Any]:
        fields = (
            "image",
            "label",
            "probability",
            "logit",
            "bias",
            "concept_label",
            "against",
            "shortfall",
            "unfamiliar",
            "familiarity",
        )
        terms = [{key: value for key, value in vars(term).items() if key != "heat"} for term in self.concepts]
        subject = {} if self.subject is None else {"subject": self.subject.to_dict()}
        return (
            {name: getattr(self, name) for name in fields}
            | {"caveat": self.caveat, "concepts": terms}
            | subject
        )

    def to_frame(self) -> "pd.DataFrame":
        """The concepts as a table."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["concepts"])

    def plot(self, path: str | Path) -> None:
        """Save the picture that a notebook shows, as PNG."""
        write_output(Path(path), PLOT, self._repr_png_())

    def _repr_png_(self) -> bytes:
        from antehoc.explanation.plot import draw_explanation

        return draw_explanation(self)

    def __repr__(self) -> str:
        terms = ", ".join(f"{printable(term.name)} {term.contribution:+z.2f}" for term in self.concepts[:5])
        return f"Explanation({self.label!r}, {self.probability:.1%}: {terms})"

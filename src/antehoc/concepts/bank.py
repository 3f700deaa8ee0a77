"""A model's concepts, found by id or name."""

from typing import TYPE_CHECKING

from antehoc.concepts.concept import Concept
from antehoc.errors import AntehocError, unknown
from antehoc.system.terminal import printable

if TYPE_CHECKING:
    import pandas as pd


class Concepts(tuple[Concept, ...]):
    """The concepts in the order of the model's activations. A notebook shows their top images."""

    def position(self, key: str) -> int:
        """Where the concept with this id, or else this name, stands."""
        by_id = [index for index, concept in enumerate(self) if concept.id == key]
        found = by_id or [
            index for index, concept in enumerate(self) if key in (concept.title, concept.suggestion)
        ]
        if not found:
            raise unknown("concept", key, dict.fromkeys([c.title for c in self] + [c.id for c in self]))
        if len(found) > 1:
            ids = ", ".join(self[index].id for index in found)
            raise AntehocError(f"Several concepts are called {key!r}. Use one of their ids: {ids}.")
        return found[0]

    def to_frame(self) -> "pd.DataFrame":
        """One row a concept."""
        import pandas as pd

        columns = ["id", "name", "suggestion", "kind", "presence", "border_share", "class_match", "restates"]
        return pd.DataFrame(
            [[getattr(concept, name) for name in columns] for concept in self], columns=columns
        )

    def _repr_png_(self) -> bytes:
        from antehoc.concepts.plots import draw_top_images

        return draw_top_images(self)

    def __repr__(self) -> str:
        return f"Concepts({', '.join(printable(concept.title) for concept in self)})"

"""The bank of a model's concepts. Everything that outlasts a fit refers to them by id."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from antehoc.concepts.concept import Concept, Source
from antehoc.concepts.corrections import Correction
from antehoc.data.dataset import Attributes
from antehoc.errors import AntehocError, unknown
from antehoc.system.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

NEW = Concept("")  # discovered, and not yet numbered


def number_of(key: str) -> int:
    """That in an id such as `c12`, or `t12` for a concept that was taught in the page; else 0."""
    return int(key[1:]) if re.fullmatch(r"[ct]\d{1,9}", key) else 0


class Concepts(tuple[Concept, ...]):
    """The concepts in the order of the model's activations. A notebook shows their top images."""

    @classmethod
    def from_sources(cls, attributes: Attributes | None, discovered: int = 0) -> Self:
        """A given concept for each attribute, then discovered ones that have no id yet."""
        given = [Concept(key, "given") for key in (attributes.ids if attributes else ())]
        return cls([*given, *[NEW] * discovered])

    def numbered(self, made: int) -> tuple[Self, int]:
        """With an id for each new concept, counting on from the `made` that ever were; and the new count."""
        last = max([made, *map(number_of, self.parts.ids)])
        given = set(self.of_kind("given").ids)
        numbers = (number for number in count(last + 1) if f"c{number}" not in given)
        concepts = type(self)(replace(concept, id=concept.id or f"c{next(numbers)}") for concept in self)
        return concepts, next(numbers) - 1

    @property
    def ids(self) -> list[str]:
        return [concept.id for concept in self]

    def of_kind(self, kind: Source) -> Self:
        return type(self)(concept for concept in self if concept.kind == kind)

    @property
    def parts(self) -> Self:
        """Those that are no given attribute."""
        return type(self)(concept for concept in self if concept.kind != "given")

    def barred(self, corrections: Iterable[Correction], classes: Sequence[str]) -> NDArray[np.bool_]:
        """(classes, concepts): the pairs that the corrections rule out."""
        columns = {key: column for column, key in enumerate(self.ids)}
        barred = np.zeros((len(classes), len(self)), dtype=bool)
        for correction in corrections:
            if correction.id in columns:
                barred[:, columns[correction.id]] |= correction.bars(classes)
        return barred

    def find(self, key: str) -> Concept:
        """The concept with this id, or else this name."""
        return self[self.position(key)]

    def position(self, key: str) -> int:
        """Its column among the activations, weights and maps."""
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

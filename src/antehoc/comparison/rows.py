"""The rows of a comparison, and the settings that each is trained with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from antehoc.config import MethodName, Settings
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.methods import controls
from antehoc.methods.registry import method_named

Supervision = Literal["none", "rotation", "attributes"]

BLACK_BOX, RANDOM = "black box", "random"


@dataclass(frozen=True)
class Row:
    """A method at one level of supervision, or a control."""

    method: str
    supervision: Supervision
    settings: Settings

    @property
    def title(self) -> str:
        return self.method if self.supervision == "none" else f"{self.method} with {self.supervision}"

    @property
    def folder_name(self) -> str:
        """The random control's holds its count, which changes when `parts` joins a comparison."""
        return f"{self.method.replace(' ', '-')}-{self.settings.random_concepts or self.supervision}"

    @property
    def reason(self) -> str | None:
        """Why it does not apply, if so."""
        try:
            method_named(self.settings.method).check(
                self.settings, annotated=self.supervision == "attributes"
            )
        except AntehocError as error:
            return str(error).partition(". ")[0] + "."  # the way out that follows is meant for `train`
        return None

    def seeded(self, seed: int) -> "Row":
        return replace(self, settings=replace(self.settings, seed=seed))


def list_rows(methods: Sequence[MethodName], shared: Settings, dataset: Dataset) -> list[Row]:
    """The methods in the given order, then the controls. `random` comes after the `parts` that it mirrors."""
    given = None if dataset.attributes is None else len(dataset.attributes.ids)
    rows = []
    for method in methods:
        own = replace(
            shared, method=method, normal=shared.normal if method_named(method).local_concepts else None
        )
        # As in the paper, a method gets as many concepts without the attributes as with them.
        is_counted = own.concepts is None and not method_named(method).local_concepts
        alone = replace(own, concepts=given) if is_counted else own
        rows.append(Row(method, "none", alone))
        if method_named(method).compared_with_rotation:
            rows.append(Row(method, "rotation", replace(alone, rotation=True)))
        if given:
            rows.append(Row(method, "attributes", replace(own, concepts=None)))
    # Classes share concepts, so `parts` tends to find about half of the most that it could.
    usual = shared.concepts or shared.per_class * len(dataset.classes) // 2
    return [*rows, _black_box(shared), random_control(shared, usual)]


def random_control(shared: Settings, count: int) -> Row:
    return Row(RANDOM, "none", controls.random_concepts(shared, count))


def _black_box(shared: Settings) -> Row:
    """On a frozen backbone the probe is fitted before the first epoch, and nothing moves it afterwards."""
    settings = controls.black_box(shared)
    return Row(BLACK_BOX, "none", replace(settings, epochs=1) if shared.tune == "frozen" else settings)

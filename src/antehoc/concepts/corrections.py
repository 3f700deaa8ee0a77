"""What a reviewer wants done with a concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Correction:
    """What a reviewer wants done with one concept."""

    id: str
    name: str | None = None
    ban: bool = False
    forbid: tuple[str, ...] = ()  # classes that may not use it
    signature: str = ""  # copied from the concept

    @property
    def removes(self) -> bool:
        """Whether it changes what the model may use, and so needs a refit."""
        return self.ban or bool(self.forbid)

    def bars(self, classes: Sequence[str]) -> list[bool]:
        """For each class, whether it may not use the concept."""
        return [self.ban or name in self.forbid for name in classes]


def merged(corrections: Iterable[Correction]) -> tuple[Correction, ...]:
    """One correction a concept: bans and forbidden classes add up, and the last name wins."""
    by_id: dict[str, Correction] = {}
    for new in corrections:
        old = by_id.get(new.id, new)
        forbid = tuple(dict.fromkeys(old.forbid + new.forbid))
        by_id[new.id] = Correction(
            new.id, new.name or old.name, old.ban or new.ban, forbid, old.signature or new.signature
        )
    return tuple(by_id.values())

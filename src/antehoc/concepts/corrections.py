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

    def barred(self, classes: Sequence[str]) -> list[int]:
        """The places of the classes that may not use the concept."""
        return [place for place, name in enumerate(classes) if self.ban or name in self.forbid]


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

"""What a reviewer wants done with a concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace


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


def without(corrections: Iterable[Correction], undone: Iterable[Correction]) -> tuple[Correction, ...]:
    """The corrections that are left once the parts that `undone` names are taken back."""
    gone = {each.id: each for each in merged(undone)}
    left = []
    for each in corrections:
        if lifted := gone.get(each.id):
            forbid = tuple(name for name in each.forbid if name not in lifted.forbid)
            each = replace(
                each, name=None if lifted.name else each.name, ban=each.ban and not lifted.ban, forbid=forbid
            )
        if each.name or each.removes:
            left.append(each)
    return tuple(left)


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

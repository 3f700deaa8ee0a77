"""Working through many items a batch at a time, on all processes, and keeping a little of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from antehoc.system.progress import report
from antehoc.system.workers import Workers

Item = TypeVar("Item")
Batch = TypeVar("Batch", bound=Sequence[Any])  # whose first field has one row an item


def gather(
    workers: Workers,
    items: Sequence[Item],
    batches: Callable[[Sequence[Item]], Iterator[Batch]],
    keep: Callable[[Batch, slice], Mapping[str, Any]],
) -> dict[str, Tensor]:
    """The columns that `keep` makes of each batch and its rows, joined on the CPU."""

    def work(rows: Sequence[int]) -> list[dict[str, Tensor]]:
        columns: dict[str, Tensor] = {}
        done = 0
        for batch in batches([items[row] for row in rows]):
            report()
            count = len(batch[0])
            for name, kept in keep(batch, slice(rows[done], rows[done] + count)).items():
                part = torch.as_tensor(kept)
                # Filled in place: thousands of small parts would pin the freed memory between them.
                if not done:
                    columns[name] = torch.empty(len(rows), *part.shape[1:], dtype=part.dtype)
                columns[name][done : done + count] = part
            done += count
        return [columns] if done else []

    shares = workers.share(range(len(items)), work)
    if len(shares) == 1:  # joining would copy it
        return shares[0]
    return {name: torch.cat([share[name] for share in shares]) for name in shares[0]}

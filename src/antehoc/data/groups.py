"""Groups of images that must share a split, such as a patient's scans or the copies of a photo."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]  # two rows


def group_numbers(names: Sequence[str]) -> NDArray[np.int64]:
    """Equal numbers for equal names, and a number of its own for each blank."""
    first: dict[str, int] = {}
    rows = [first.setdefault(name.casefold(), row) if name else row for row, name in enumerate(names)]
    return np.array(rows, dtype=np.int64)


def components(count: int, pairs: Iterable[Pair]) -> NDArray[np.int64]:
    """For each row, the first row that the pairs connect it to."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    ends = np.array(list(pairs), dtype=np.int64).reshape(-1, 2).T
    graph = coo_matrix((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    _, labels = connected_components(graph, directed=False)
    return _first_rows(labels)


def merged(groups: NDArray[np.int64], pairs: Iterable[Pair]) -> NDArray[np.int64]:
    """The groups, joined wherever a pair has a row in each."""
    return components(len(groups), [*enumerate(_first_rows(groups).tolist()), *pairs])


def _first_rows(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first[inverse].astype(np.int64)

"""From a user's images to a result for each, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import Loaded, Size, load_batches
from antehoc.data.images.inputs import is_single
from antehoc.errors import ImageError
from antehoc.explanation.prediction import Prediction, Predictions

Result = TypeVar("Result")
Seen = Sequence[tuple[Picture, Loaded]]


def each_picture(
    pictures: Iterable[Picture], size: Size, batch_size: int, of_batch: Callable[[Seen], Iterator[Result]]
) -> Iterator[Result | Prediction]:
    """In order. An unreadable picture gives a `Prediction` with its error."""
    for batch in load_batches(pictures, size, batch_size):
        if seen := [(picture, loaded) for picture, loaded in batch if not isinstance(loaded, ImageError)]:
            results = of_batch(seen)
        for picture, loaded in batch:
            is_bad = isinstance(loaded, ImageError)
            yield Prediction(picture.name, error=str(loaded)) if is_bad else next(results)


def one_or_all(images: Any, results: Iterator[Prediction]) -> Prediction | Predictions:
    """What `predict` returns for these images."""
    return readable(next(results)) if is_single(images) else Predictions(results)


def readable(result: Result) -> Result:
    if isinstance(result, Prediction) and result.error is not None:
        raise ImageError(result.error)
    return result

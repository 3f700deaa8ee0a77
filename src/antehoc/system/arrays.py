"""Names for the kinds of arrays that are passed around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


Arrays = dict[str, NDArray[Any]]  # each value has one row an image

"""The type that the equations work on, and how to run them on many rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_BLOCK_VALUES, _LEAST_BLOCK_ROWS = 16384, 64


def row_sums(matrix: Array) -> Array:
    """[N, k] to [N, 1]."""
    sums: Array = matrix @ np.ones((matrix.shape[1], 1))
    return sums


def in_blocks(equation: Callable[[Array], Array], matrix: Array) -> Array:
    """Evaluate a few rows at a time, so that memory does not grow with them."""
    step = max(_LEAST_BLOCK_ROWS, _BLOCK_VALUES // matrix.shape[1])
    starts = range(0, max(len(matrix), 1), step)
    with np.errstate(invalid="ignore", over="ignore"):  # Gaps and infinities are inputs.
        return np.concatenate([equation(matrix[at : at + step]) for at in starts])

"""Burdens: weighted counts of a patient's findings, like a comorbidity index, and of their gaps.

Few events cannot show the small effect of each rare finding, but can show that such findings
usually act the same way. The rows set a burden's weight and its sign, as they do any feature's.
"""

from typing import get_args

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.features.column import Family


def burden_weights(values: Array, shares: Array, family: Array, relevance: Array) -> Array:
    """[values, families], for centred `values` [rows, values] whose rows have these `shares`.

    A flag counts in its rarer state, however it is coded, and an even one hardly counts.
    """
    squares = values**2
    variance = shares @ squares + 1e-9
    skewness = shares @ (squares * values) / variance**1.5
    counts = np.tanh(skewness / tuned.CLEAR_SKEWNESS) * np.sqrt(relevance / np.sqrt(variance))
    weights = counts[:, None] * (family[:, None] == get_args(Family))
    deviations = np.sqrt(shares @ (values @ weights.astype(np.float32)) ** 2)
    # One rare flag, or values that cancel, must not be blown up into a whole burden.
    return np.asarray(tuned.BURDEN_DEVIATION * weights / np.maximum(deviations, tuned.SMALL_BURDEN))

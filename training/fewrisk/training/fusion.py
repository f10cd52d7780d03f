"""Fusing the branches' latent means and variances into one value a row."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from fewrisk.training.calibration import Latent
from fewrisk.training.graph import Array, Graph, Value
from fewrisk.training.network import Network

# The log odds of the mean risk are near `mean / sqrt(1 + this * variance)` (MacKay, 1992).
_MODERATION = np.pi / 8


def branch_latents(heads: Array, variance_ratios: Array) -> tuple[Array, Array]:
    """An ensemble network's heads as latent means and variances [rows, branches]."""
    means, spreads = np.split(heads, [len(variance_ratios)], axis=1)
    return means, (spreads**2).sum(axis=1, keepdims=True) * variance_ratios


@dataclass(frozen=True)
class Fusion:
    """latent = centre + (means @ weights + offset) / sqrt(1 + doubt * variance).

    `variance` is the branches' mean variance for the row. The ensemble's network has one head
    for each branch's mean, then heads whose squares sum to that variance.
    """

    weights: Array  # [branches]
    offset: float
    doubt: float
    centre: float

    @classmethod
    def average(cls, branches: int) -> "Fusion":
        return cls(np.full(branches, 1 / branches), 0.0, 0.0, 0.0)

    @classmethod
    def gplvm(cls, means: Array, variances: Array) -> "Fusion":
        """Fit a GPLVM to held-out branch outputs [rows, branches], and freeze it.

        Branch k reports `level_k + gain_k * t` plus noise, with `t ~ N(0, 1)`. That is the GPLVM
        with a linear kernel, whose mapping cannot fold back in the tails. Its most probable
        latent values are the first principal component. For a new row, with noises `n_k * s`,

            E[t] = sum(gain_k * (mean_k - level_k) / n_k) / (s + sum(gain_k² / n_k)),

        where `s` is the row's variance relative to the usual one. The sum dwarfs s, so the root in
        the formula above matches this divisor. The noises follow the branches' variances, but their
        size is fitted: branches that share their events share most of their error too, and that
        part widens the interval rather than blurring t.
        """
        level, usual = means.mean(axis=0), variances.mean(axis=0)
        _, strengths, right = np.linalg.svd(means - level, full_matrices=False)
        if strengths[0] < 1e-6:  # The branches tell no rows apart: there is no mapping to learn.
            return cls.average(len(level))
        gain = np.abs(right[0]) * strengths[0] / np.sqrt(len(means))  # Higher means riskier.
        scatter = (strengths[1:] ** 2).sum() / len(means) / max(len(level) - 1, 1)
        noise = (scatter + 1e-9) * usual / usual.mean()
        precision = (gain**2 / noise).sum()
        # The scale returns E[t] to the branches' own units, log odds.
        weights = gain / noise / precision * gain.mean()
        doubt = 2 / usual.mean() / precision
        return cls(weights, float(-level @ weights), float(doubt), float(level.mean()))

    def fold(self, network: Network) -> Network:
        """The network with its branch means already summed into the first head."""
        spreads = len(network.bias) - len(self.weights)
        matrix = block_diag(self.weights[:, None], np.eye(spreads))
        return network.mixed(matrix, np.append(self.offset, np.zeros(spreads)))

    def moderated(self) -> "Fusion":
        """The latent drawn towards even odds by its variance, as in a GP's predictive risk."""
        doubt = self.doubt + _MODERATION
        centre = self.centre * self.doubt / doubt
        return replace(self, offset=self.offset + self.centre - centre, doubt=doubt, centre=centre)

    def emit(self, graph: Graph, heads: Value, count: int, added_variance: float) -> Latent:
        """From the folded network's heads [count, N]."""
        # The first root is the mean's divisor. Each of the others is the deviation.
        unit = np.eye(count)
        factors, added = np.where(unit[0], self.doubt, 1), np.where(unit[0], 1, added_variance)
        squares = graph.op("Mul", heads, heads)
        sums = graph.op("Gemm", np.outer(factors, 1 - unit[0]), squares, added[:, None])
        roots = graph.op("Sqrt", sums)
        return Latent(graph.op("Div", heads, roots), unit[0], self.centre, roots, unit[1])

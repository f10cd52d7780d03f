"""Turns raw columns into the features that the encoder and the kernel see.

Every feature is a weighted sum of ramps, so it can be folded into frozen weights.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fewrisk.frozen.arrays import Array, in_blocks
from fewrisk.frozen.ramps import Ramps
from fewrisk.training import tuned
from fewrisk.training.features.burden import burden_weights
from fewrisk.training.features.column import Column, Draft, Feature
from fewrisk.training.features.relevance import score_statistics
from fewrisk.training.features.tally import Tally
from fewrisk.training.guidance import Guidance
from fewrisk.training.sample import Sample

# Each is the input of one kind of kernel. Steps count among the values.
Block = Literal["values", "segments", "slabs", "burdens"]
_KINDS: dict[Block, tuple[str, ...]] = {
    "values": ("value", "step"),
    "segments": ("segment",),
    "slabs": ("slab",),
}


@dataclass(frozen=True)
class Features:
    """Centred features, `ramps @ weights + bias`, and the column that each comes from."""

    weights: sparse.csc_array  # [ramps, features]
    bias: Array
    column: Array

    def __call__(self, ramps: Array) -> Array:
        return np.asarray(ramps @ self.weights.astype(np.float32) + self.bias.astype(np.float32))

    def __getitem__(self, chosen: Array) -> Features:
        return Features(self.weights[:, chosen], self.bias[chosen], self.column[chosen])

    def times(self, matrix: Array) -> Array:
        """`features @ matrix`, as a row of weights for each ramp and then a row of constants.

        The matrix may have more rows than there are features, as padding.
        """
        matrix = matrix[: len(self.bias)]
        return np.vstack([self.weights @ matrix, self.bias @ matrix])

    def scaled(self, factors: Array) -> Features:
        return Features(sparse.csc_array(self.weights * factors), self.bias * factors, self.column)

    def summed(self, matrix: Array) -> Features:
        """`features @ matrix`. A sum comes from no one column, and is listed under the first."""
        column = np.zeros(matrix.shape[1], np.intp)
        return Features(sparse.csc_array(self.weights @ matrix), self.bias @ matrix, column)


@dataclass(frozen=True)
class Basis:
    ramps: Ramps
    blocks: dict[Block, Features]
    relevance: Array  # [columns], on the simplex: where the attention starts.
    variances: Array  # [columns]: the total variance of each one's values.
    tallies: list[Tally]
    guidance: Guidance

    @classmethod
    def fit(
        cls, sample: Sample, levels: Array, guidance: Guidance, *, attend: bool, wide: bool
    ) -> tuple[Basis, dict[Block, Array]]:
        """The basis, and the sample's features. `levels` is 0 for a number."""
        tallies = [Tally(values, sample) for values in np.ascontiguousarray(sample.matrix.T)]
        columns = [Column(at, tally, levels[at]) for at, tally in enumerate(tallies)]
        draft, step_shares = _draft(columns, sample, wide=wide, thrifty=False)
        if len(draft.ramps) > tuned.MOST_RAMPS and not wide:
            draft, step_shares = _draft(columns, sample, wide=wide, thrifty=True)
        fill = np.array([column.fill for column in columns])
        source, start, end = map(np.array, zip(*draft.ramps, strict=True))
        ramps = Ramps(fill, source, start.astype(float), end.astype(float))

        heights = ramp_values(ramps, sample.matrix)
        shares = (sample.weight / sample.weight.sum()).astype(np.float32)
        features = _centred(draft.features, (shares @ heights).astype(float))
        rows, column = features(heights), features.column
        kind = np.array([feature.kind for feature in draft.features])

        # Attention starts from the strongest score test of each column's smooth features.
        # Beside other sites' models less is left to find, so more of a large z is luck.
        statistic = score_statistics(rows, sample) * attend * guidance.variance
        strength = np.zeros(len(columns))
        np.maximum.at(strength, column, statistic * np.isin(kind, ("value", "segment")))
        strength += tuned.STATED_STATISTIC * np.abs(guidance.effects)
        relevance = np.sqrt(1 + strength) / np.sqrt(1 + strength).sum()

        # The values have a total variance of 1 once they are weighted by the relevance.
        variance = shares @ rows**2
        total = max(float((relevance[column] * variance)[kind == "value"].sum()), 1e-6)
        prior = np.select(
            [kind == "value", kind == "step", kind == "segment"],
            [
                1 / total,
                tuned.STEP_VARIANCE * step_shares[column] / relevance[column],
                (1 + statistic) / (1 + strength[column]) / total,
            ],
            1.0,
        )
        features, rows = features.scaled(np.sqrt(prior)), rows * np.sqrt(prior, dtype=np.float32)
        chosen = {block: np.flatnonzero(np.isin(kind, kinds)) for block, kinds in _KINDS.items()}
        values = chosen["values"]
        variances = np.bincount(column[values], (variance * prior)[values], len(columns))
        blocks = {block: features[at] for block, at in chosen.items()}
        inputs = {block: rows[:, at] for block, at in chosen.items()}

        family = np.array([draft.features[at].family for at in values])
        sums = burden_weights(inputs["values"], shares, family, relevance[column[values]])
        blocks["burdens"] = blocks["values"].summed(sums * np.sqrt(guidance.variance))
        inputs["burdens"] = blocks["burdens"](heights)
        return cls(ramps, blocks, relevance, variances, tallies, guidance), inputs


def ramp_values(ramps: Ramps, matrix: Array) -> Array:
    """The ramps of raw rows, from 0 to 1, as float32."""
    return in_blocks(lambda rows: ramps(rows).ramps.astype(np.float32), matrix)


def _draft(
    columns: list[Column], sample: Sample, *, wide: bool, thrifty: bool
) -> tuple[Draft, Array]:
    """All ramps and features, and each column's share of the prior variance of steps.

    A `thrifty` draft has fewer ramps for curves, and one flag for columns that share their gaps.
    """
    width = len(columns)
    evidence = np.array([column.step.evidence for column in columns])
    temperature = 2 * max(1, sample.events / 15)  # Many events must not leave a single winner.
    step_shares = softmax(np.append(evidence, tuned.STEP_EVIDENCE) / temperature)[:-1]
    ranks = np.argsort(np.argsort(-evidence, kind="stable"))
    gaps = np.isnan(sample.matrix)
    gap_statistics, flagged = score_statistics(gaps.astype(np.float32), sample), set()

    draft = Draft()
    for at in np.argsort(-ranks).tolist():
        column = columns[at]
        ramps = 1 + sum(int(ranks[at]) < most for most in tuned.RANKS_WITH_ANOTHER_RAMP)
        before = len(draft.features)
        column.add_to(
            draft,
            # With more columns than rows, the strongest are partly so by luck, so all may bend.
            max(ramps, 2 if wide else 1),
            curved_ramps=tuned.THRIFTY_CURVED_RAMPS if thrifty else tuned.CURVED_RAMPS,
            with_step=step_shares[at] > tuned.LEAST_STEP_SHARE,
            slab_evidence=tuned.SLAB_EVIDENCE + np.log(2 * width),
        )
        pattern = gaps[:, at].tobytes() if thrifty else at
        is_telling = gap_statistics[at] > tuned.FLAG_STATISTIC and pattern not in flagged
        if is_telling or len(draft.features) == before:
            flagged.add(pattern)
            flag = draft.ramp(width + at, 0.0, 1.0)
            draft.features.append(Feature("value", at, {flag: tuned.GAP_HEIGHT}, "gaps"))
    return draft, step_shares


def _centred(features: list[Feature], means: Array) -> Features:
    weights = np.zeros((len(means), len(features)))
    for at, feature in enumerate(features):
        weights[list(feature.weights), at] = list(feature.weights.values())
    column = np.array([feature.column for feature in features], np.intp)
    return Features(sparse.csc_array(weights), -means @ weights, column)

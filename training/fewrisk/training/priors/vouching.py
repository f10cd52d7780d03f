"""The safeguards of an adapted model, for which the sources' patients can vouch too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.safeguards import Profile, Safeguards
from fewrisk.training.priors.source import FEWEST_FOR_A_SCALE, Source
from fewrisk.training.safeguards.fitting import log_odds


def vouched_safeguards(
    model: FrozenModel, sources: Sequence[Source], matrix: Array, weight: Array, *, proven: bool
) -> Safeguards:
    """From the local rows, in the model's columns. `proven` says that they confirm a source.

    A few local rows give ranges that are too narrow in one column and too wide in the next. So a
    number takes its range from whichever site has seen the most patients do well.
    """
    safeguards, position = (
        model.safeguards,
        {name: at for at, name in enumerate(model.schema.names)},
    )
    profiles, borrowed = list(safeguards.profiles), False
    for source in sorted(sources, key=lambda source: source.model.record.rows_behind):
        for link in source.links:
            if link.is_number and (at := position.get(link.local.name)) is not None:
                local = safeguards.profiles[at]
                theirs = source.model.record.rows_behind * (1 - link.profile.missing)
                ours = weight.sum() * (1 - local.missing)
                if theirs > ours and (ours < FEWEST_FOR_A_SCALE or _is_usual(local, link.profile)):
                    profiles[at], borrowed = _with_range(local, link.profile), True
    unproven = safeguards.unproven and not proven
    if not borrowed and unproven == safeguards.unproven:
        return safeguards

    # No local row has set the sources' ranges, so the rows themselves show the price of them.
    safeguards = replace(safeguards, profiles=tuple(profiles), unproven=unproven)
    model = replace(model, safeguards=safeguards)
    odds, threshold = log_odds(model, matrix), logit(model.threshold)
    at_worst = odds + safeguards.hidden_log_odds(np.isnan(matrix))[:, 0]
    doubted = model.limits.out_of_range(matrix).any(axis=1) | (at_worst > threshold) | unproven
    unsure_rate = np.average(doubted & (odds <= threshold), weights=weight)
    return replace(safeguards, unsure_rate=round(float(unsure_rate), 4))


def _is_usual(local: Profile, theirs: Profile) -> bool:
    """Whether the typical local value is common there. Children's pulses vouch for no adult's."""
    return theirs.quantiles[0] <= local.quantiles[len(local.quantiles) // 2] <= theirs.quantiles[-1]


def _with_range(local: Profile, theirs: Profile) -> Profile:
    """Their range, stretched over the values that are both common and accepted here."""
    low, high = np.clip([local.quantiles[0], local.quantiles[-1]], local.low, local.high).tolist()
    return replace(local, low=min(low, theirs.low), high=max(high, theirs.high))

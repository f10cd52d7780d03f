"""Format 1, and its migration: the same risks, with today's checks as far as its summaries go."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.calibration import Calibration
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Linear, Network, Perceptron, Rbf, Term
from fewrisk.frozen.ramps import Ramps
from fewrisk.frozen.readout import Fusion, Prototypes
from fewrisk.frozen.safeguards import Profile, Safeguards
from fewrisk.runtime.names import listing
from fewrisk.runtime.schema import Schema
from fewrisk.tables.levels import without_identifying_levels
from fewrisk.training.held_out import HeldOut
from fewrisk.training.model import Model, Record
from fewrisk.training.safeguards.fitting import is_unproven, shortest_float32, with_gap_costs
from fewrisk.training.safeguards.privacy import rounded_outward
from fewrisk.training.safeguards.ranges import MARGINS, Tails, twice_as_far
from fewrisk.training.settings import Settings
from fewrisk.training.storage.layout import (
    FLAG,
    FLOATS,
    INDICES,
    NUMBER,
    TEXT,
    WHOLE,
    Json,
    ListOf,
    MapOf,
    Members,
    Nullable,
    Scalar,
    Struct,
)

_GAP_FILL = -(2.0**100)  # A ramp with this fill was the flag of a gap.
_SYNTHETIC_ROWS, _EXTREME_SHARE = 1000, 0.1


def _term(weights: Array, bias: Array, squares: Array | None, heads: Array) -> Term:
    """A layer was `relu(ramps @ weights + bias)`, or with `squares` the centres' kernel values."""
    if squares is None:
        return Perceptron(weights, bias, heads)
    # exp(ramps @ weights + bias + ramps² @ squares), with the square completed in each ramp.
    scale = np.sqrt(-2 * squares[:, 0])
    centres = np.divide(weights.T, scale, out=np.zeros(weights.T.shape), where=scale > 0)
    log_amplitudes = bias + (centres**2).sum(axis=1) / 2
    return Rbf(np.diag(scale), np.zeros(len(scale)), centres, log_amplitudes, heads)


def _network(weights: Array, bias: Array, layers: tuple[Term, ...]) -> Network:
    return Network((Linear(weights), *layers), bias)


def _ramps(old: Any, width: int) -> Ramps:
    """A ramp was `clip(slope * (x - fill) + offset, 0, 1)`, with one fill for a column's ramps."""
    is_flag = old.fill == _GAP_FILL
    fill = np.zeros(width)
    fill[old.source[~is_flag]] = old.fill[~is_flag]
    start = old.fill - old.offset / old.slope
    end = start + 1 / old.slope
    source = old.source + width * is_flag
    return Ramps(fill, source, np.where(is_flag, 0, start), np.where(is_flag, 1, end))


def _profile(low: float, high: float, quantiles: tuple[float, ...], **rest: Any) -> Profile:
    """The range reached twice the training range past its extremes, and could give them away."""
    if quantiles:
        # The file has no tail points, only the 5% and 95% points of all rows.
        lower, median, upper = quantiles[::2]
        tails = Tails(twice_as_far(lower, median), median, twice_as_far(upper, median))
        least, most = tails.range(MARGINS[0])
        # Where most rows share one value, the quantiles say too little of the others.
        if tails.low < tails.median:
            low = max(low, least)
        if tails.low < tails.median < tails.high:
            high = min(high, most)
        low, high = map(shortest_float32, rounded_outward(low, high, tails.median))
    return Profile(low, high, quantiles=quantiles, **rest)


def _stand_in_rows(safeguards: Safeguards) -> Array:
    """For the training rows: with their share of gaps, and with extremes, as alerts have."""
    rows, random = safeguards.synthetic_rows(_SYNTHETIC_ROWS), np.random.default_rng(1)
    for values, profile in zip(rows.T, safeguards.profiles, strict=True):
        extreme = random.random(len(values)) < _EXTREME_SHARE
        values[extreme] = random.choice([profile.low, profile.high], extreme.sum())
        values[random.random(len(values)) < profile.missing] = np.nan
    return rows


def _model(schema: Schema, fitted: Any, record: Record, **rest: Any) -> Model:
    predictor = fitted.predictor
    line, guards = predictor.calibration, predictor.guards
    rows = np.array([len(fitted.held_out.events), len(fitted.held_out.others)])
    unproven = is_unproven(fitted.held_out, *rows * (record.groups or record.rows) / record.rows)
    safeguards = Safeguards(guards.profiles, guards.most_missing, unproven)
    frozen = FrozenModel(
        schema,
        _ramps(predictor.ramps, len(schema.columns)),
        predictor.network,
        predictor.readout,
        Calibration(line.slope, line.intercept, line.variance),
        line.threshold,
        safeguards,
    )
    rows = _stand_in_rows(safeguards)
    profiles = with_gap_costs(guards.profiles, frozen, rows, outcome=np.zeros(len(rows)))
    anonymous = _anonymous(schema, guards.profiles, record.groups or record.rows)
    changed = [
        old.name for old, new in zip(schema.columns, anonymous.columns, strict=True) if old != new
    ]
    if changed:
        doubt = (
            f"levels of {listing(changed)} that could identify a person are withheld, so a patient "
            "with one is never clear; train again to avoid this"
        )
        record = replace(record, doubts=(doubt,))
    return Model(
        frozen=replace(frozen, safeguards=replace(safeguards, profiles=profiles)),
        encoder=fitted.encoder,
        variance_ratios=fitted.variance_ratios,
        attention=fitted.attention,
        held_out=fitted.held_out,
        sensitivity=fitted.sensitivity,
        prevalence=fitted.prevalence,
        record=record,
        anonymous_schema=anonymous,
        **rest,
    )


def _anonymous(schema: Schema, profiles: tuple[Profile, ...], patients: int) -> Schema:
    """Shares were of rows, so this takes every patient to have had equally many."""
    return Schema(
        tuple(
            without_identifying_levels(
                column,
                [round(share * (1 - profile.missing) * patients) for share in profile.shares],
            )
            for column, profile in zip(schema.columns, profiles, strict=True)
        )
    )


class _Readout:
    """The two kinds differed only by their keys."""

    fusion = Struct(
        Fusion, weights=FLOATS, offset=NUMBER, doubt=("shrinkage", NUMBER), centre=NUMBER
    )
    prototypes = Struct(Prototypes, points=FLOATS, distance=TEXT, sharpness=NUMBER)

    def write(self, value: Any, members: Members) -> Any:
        raise TypeError("format 1 is only read")

    def read(self, plain: Any, members: Members) -> Any:
        return (self.prototypes if "points" in plain else self.fusion).read(plain, members)


_LAYER = Struct(_term, weights=FLOATS, bias=FLOATS, squares=Nullable(FLOATS), heads=FLOATS)
_NETWORK = Struct(_network, weights=FLOATS, bias=FLOATS, layers=ListOf(_LAYER))
_PROFILE = Struct(
    _profile,
    low=NUMBER,
    high=NUMBER,
    missing=NUMBER,
    quantiles=ListOf(NUMBER),
    shares=ListOf(NUMBER),
)
_PREDICTOR = Struct(
    SimpleNamespace,
    ramps=Struct(SimpleNamespace, source=INDICES, fill=FLOATS, slope=FLOATS, offset=FLOATS),
    network=_NETWORK,
    readout=_Readout(),
    calibration=Struct(
        SimpleNamespace, slope=NUMBER, intercept=NUMBER, variance=NUMBER, threshold=NUMBER
    ),
    guards=Struct(SimpleNamespace, profiles=ListOf(_PROFILE), most_missing=WHOLE),
)
MODEL = Struct(
    _model,
    schema=Json(Schema),
    fitted=Struct(
        SimpleNamespace,
        predictor=_PREDICTOR,
        encoder=Nullable(_NETWORK),
        variance_ratios=FLOATS,
        attention=FLOATS,
        held_out=Struct(HeldOut, events=FLOATS, others=FLOATS),
        sensitivity=NUMBER,
        prevalence=NUMBER,
    ),
    settings=Struct(
        Settings,
        method=TEXT,
        sensitivity=NUMBER,
        n_branches=WHOLE,
        majority_share=NUMBER,
        smote=NUMBER,
        n_centres=WHOLE,
        fusion=TEXT,
        distance=TEXT,
        attention=FLAG,
        embedding=TEXT,
        device=TEXT,
    ),
    record=Struct(
        Record,
        label=Nullable(TEXT),
        positive=ListOf(TEXT),
        rows=WHOLE,
        events=WHOLE,
        groups=Nullable(WHOLE),
        left_out=MapOf(TEXT),
        seed=WHOLE,
        data_sha256=TEXT,
        settings_sha256=TEXT,
        versions=MapOf(TEXT),
    ),
    given_names=ListOf(TEXT),
    named=FLAG,
    categorical=Nullable(ListOf(Scalar(str, int))),
    classes=ListOf(Scalar(bool, int, float, str)),
    positive_index=WHOLE,
)

"""Format 2: every key of `model.json`. Once released, a change here needs a new format."""

from fewrisk.charts.charting import Charting, Watch
from fewrisk.charts.dangers import Danger
from fewrisk.frozen.calibration import Calibration
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Linear, Network, Perceptron, Products, Rbf, Trees
from fewrisk.frozen.ramps import Ramps
from fewrisk.frozen.readout import Fusion, Prototypes
from fewrisk.frozen.safeguards import Profile, Safeguards
from fewrisk.runtime.schema import Schema
from fewrisk.training.held_out import HeldOut
from fewrisk.training.model import Ancestor, Model, Record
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
    Nullable,
    OneOf,
    Scalar,
    Struct,
)

_TERM = OneOf(
    linear=Struct(Linear, weights=FLOATS),
    rbf=Struct(
        Rbf, projection=FLOATS, shift=FLOATS, centres=FLOATS, log_amplitudes=FLOATS, weights=FLOATS
    ),
    perceptron=Struct(Perceptron, hidden_weights=FLOATS, hidden_bias=FLOATS, weights=FLOATS),
    products=Struct(Products, projection=FLOATS, shift=FLOATS, weights=FLOATS),
    trees=Struct(Trees, source=INDICES, cuts=FLOATS, leaves=FLOATS, weights=FLOATS),
)
_NETWORK = Struct(Network, terms=ListOf(_TERM), bias=FLOATS)
_PROFILE = Struct(
    Profile,
    low=NUMBER,
    high=NUMBER,
    missing=NUMBER,
    quantiles=ListOf(NUMBER),
    shares=ListOf(NUMBER),
    gap_cost=NUMBER,
    gap_variance=NUMBER,
)
_FROZEN = Struct(
    FrozenModel,
    schema=Json(Schema),
    ramps=Struct(Ramps, fill=FLOATS, source=INDICES, start=FLOATS, end=FLOATS),
    network=_NETWORK,
    readout=OneOf(
        fusion=Struct(Fusion, weights=FLOATS, offset=NUMBER, shrinkage=NUMBER, centre=NUMBER),
        prototypes=Struct(Prototypes, points=FLOATS, distance=TEXT, sharpness=NUMBER),
    ),
    calibration=Struct(Calibration, slope=NUMBER, intercept=NUMBER, variance=NUMBER),
    threshold=NUMBER,
    safeguards=Struct(
        Safeguards,
        profiles=ListOf(_PROFILE),
        most_missing=WHOLE,
        unproven=FLAG,
        unsure_rate=Nullable(NUMBER),
    ),
)
_SETTINGS = Struct(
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
    trees=TEXT,
    device=TEXT,
)
_WATCH = Struct(
    Watch,
    signal=TEXT,
    stale_hours=NUMBER,
    expected=FLAG,
    stand_in=Nullable(TEXT),
    stand_in_stale_hours=Nullable(NUMBER),
)
_DANGER = Struct(Danger, signal=TEXT, below=Nullable(NUMBER), above=Nullable(NUMBER))
_CHARTING = Struct(
    Charting, first_hour=NUMBER, last_hour=NUMBER, watches=ListOf(_WATCH), dangers=ListOf(_DANGER)
)
_RECORD = Struct(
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
    doubts=ListOf(TEXT),
    sources=ListOf(
        Struct(Ancestor, name=TEXT, data_sha256=TEXT, rows=WHOLE, events=WHOLE, weight=NUMBER)
    ),
    prior_doubts=ListOf(TEXT),
    charting=Nullable(_CHARTING),
    event_groups=Nullable(WHOLE),
)
MODEL = Struct(
    Model,
    frozen=_FROZEN,
    encoder=Nullable(_NETWORK),
    variance_ratios=FLOATS,
    attention=FLOATS,
    held_out=Struct(HeldOut, events=FLOATS, others=FLOATS),
    sensitivity=NUMBER,
    prevalence=NUMBER,
    settings=_SETTINGS,
    record=_RECORD,
    given_names=ListOf(TEXT),
    named=FLAG,
    categorical=Nullable(ListOf(Scalar(str, int))),
    classes=ListOf(Scalar(bool, int, float, str)),
    positive_index=WHOLE,
)

"""`RiskClassifier`, the scikit-learn face of training."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, fields, replace
from functools import partial
from importlib.metadata import version
from itertools import compress
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from fewrisk.charts.charting import learn_charting
from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import network_heads
from fewrisk.frozen.readout import Distance
from fewrisk.runtime.decisions import DECISIONS
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.schema import Schema
from fewrisk.tables.cleaning import column_notes
from fewrisk.tables.dictionary import DictionarySource, read_dictionary, stated_in
from fewrisk.tables.labels import evident_event
from fewrisk.training import storage
from fewrisk.training.examination import Examination, examine_rows
from fewrisk.training.findings import Finding, StudyWarning
from fewrisk.training.gp.fusion import branch_latents
from fewrisk.training.inputs import (
    as_frame,
    check_row_order,
    columns_as_fitted,
    group_codes,
    likelier_class,
    row_weights,
    two_classes,
)
from fewrisk.training.model import Label, Model, Record
from fewrisk.training.sample import Sample
from fewrisk.training.settings import Device, FusionName, Method, Settings, Use

if TYPE_CHECKING:
    from fewrisk.tables import Study

_LIBRARIES = ("fewrisk", "numpy", "torch", "gpytorch", "imbalanced-learn", "scikit-learn")


class RiskClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """IDEM and an ensemble of Gaussian-process classifiers, calibrated on held-out rows.

    Args:
        method: "full" joins both; "idem" and "gp-ensemble" are each alone.
        categorical: Names, positions or a mask of columns whose numbers are codes. Text always is.
        dictionary: What is known of the columns, as a TOML file or a mapping of the same shape.
        start_from: The paths of other sites' models. The rows then teach only what differs.
        positive: The label of the event. By default 1, true or yes. With other labels and none
            named, `predict` gives the likelier one, and the model cannot be exported.
        sensitivity: The share of events that the threshold is set to catch.
        n_branches: How many classifiers the ensemble has.
        majority_share: The share of the majority class that each draws, within a cost limit.
        smote: Synthetic minority rows for each real one, in each branch.
        n_centres: The most RBF centres. Fewer make a smaller and faster model.
        fusion: "gplvm" and "average" score row by row. "test-set" fits a GPLVM to all the rows
            being scored, for research: it cannot be exported.
        distance: IDEM's distance between embeddings.
        attention: Whether columns start with, and IDEM learns, weights of their own.
        embedding: Whether IDEM's embedding is added as a deep kernel. On "auto", it is tried
            where the events are many, and held-out rows decide.
        trees: Whether small trees are added, for sharp cuts that interact. Likewise.
        device: Where to train. "auto" takes a GPU for large tables.
        random_state: The seed.
        verbose: Whether to show a progress bar.
    """

    def __init__(
        self,
        *,
        method: Method = "full",
        categorical: Sequence[str | int] | None = None,
        dictionary: DictionarySource = None,
        start_from: StrPath | Sequence[StrPath] | None = None,
        positive: Label | None = None,
        sensitivity: float = 0.9,
        n_branches: int = 8,
        majority_share: float = 0.85,
        smote: float = 0.0,
        n_centres: int = 24,
        fusion: FusionName = "gplvm",
        distance: Distance = "cosine",
        attention: bool = True,
        embedding: Use = "auto",
        trees: Use = "auto",
        device: Device = "auto",
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.categorical = categorical
        self.dictionary = dictionary
        self.start_from = start_from
        self.positive = positive
        self.sensitivity = sensitivity
        self.n_branches = n_branches
        self.majority_share = majority_share
        self.smote = smote
        self.n_centres = n_centres
        self.fusion = fusion
        self.distance = distance
        self.attention = attention
        self.embedding = embedding
        self.trees = trees
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows of one group, such as a patient, are always held out together.

        So are copies of a row and, without `groups`, the rows of a repeating id. A warning says so.
        A whole-number `sample_weight` counts a row that often. Of others, only the ratios matter.
        """
        settings = Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})
        frame, named = as_frame(X)
        names = tuple(map(str, frame.columns))
        classes, event, outcome = two_classes(y, len(frame), self.positive)
        check_row_order(frame, y=y, groups=groups, sample_weight=sample_weight)
        codes, weight = group_codes(groups, len(frame)), row_weights(sample_weight, outcome)
        if not weight.all():  # A row of no weight must not even shape the columns.
            kept = weight > 0
            frame, outcome, weight = frame[kept], outcome[kept], weight[kept]
            codes = None if codes is None else codes[kept]
        categorical = self._categorical_names(names)
        label = getattr(y, "name", None)
        dictionary = read_dictionary(self.dictionary).without(label, names)

        from fewrisk.training import pipeline  # It imports torch, which is slow.
        from fewrisk.training.priors import start

        def sample_of(examined: Examination) -> Sample:
            unit = examined.patients.unit if examined.findings or codes is not None else None
            return Sample.of(examined.matrix, outcome, weight=weight, unit=unit)

        examine = partial(examine_rows, frame, outcome, codes, categorical)
        loaded = start.load_sources(self.start_from)
        examined, sources = start.examined_with(loaded, frame, dictionary, examine, sample_of)
        schema, left_out, matrix = examined.schema, examined.left_out, examined.matrix
        doubts = tuple(each["text"] for each in examined.findings)
        for doubt in (*doubts, *column_notes(schema, frame, dictionary)):
            warnings.warn(doubt, StudyWarning, stacklevel=2)
        sample, seed = sample_of(examined), self._seed()
        fit = pipeline.fit(sample, schema, sources, settings, seed, verbose=self.verbose)
        used = set(fit.frozen.schema.names)
        for name in schema.names:
            if name not in used:
                left_out[name] = f"not among the {len(used)} strongest"
        is_guess = self.positive is None and evident_event(classes.tolist()) is None
        required = {column.name for column in schema.columns if column.required}
        record = Record(
            label=None if label is None else str(label),
            positive=() if is_guess else (str(classes[event]),),
            rows=len(outcome),
            events=int(outcome.sum()),
            groups=examined.patients.count(),
            left_out=left_out,
            seed=seed,
            data_sha256=_sha256(schema.to_json(), matrix, outcome.astype(np.uint8)),
            settings_sha256=_sha256([asdict(settings), seed]),
            versions={library: version(library) for library in _LIBRARIES},
            charting=learn_charting(frame, outcome == 1, required),
            doubts=doubts,
            event_groups=examined.patients.count(outcome == 1),
        )
        model = Model(
            **vars(fit),
            settings=settings,
            record=record,
            given_names=names,
            named=named,
            categorical=None if self.categorical is None else tuple(categorical),
            classes=tuple(classes.tolist()),
            positive_index=event,
        )
        self.model_ = start.concluded(model, sample, schema, sources)
        for doubt in self.model_.record.prior_doubts:
            warnings.warn(doubt, StudyWarning, stacklevel=2)
        return self

    def fit_study(self, study: Study, findings: Sequence[Finding] = ()) -> Self:
        """Fit on what `fewrisk.tables.read_study` read, recording its label, events and doubts."""
        self.set_params(categorical=study.categorical, positive=None)
        if study.dictionary.entries:
            self.set_params(dictionary=study.dictionary.to_mapping())
        with warnings.catch_warnings(action="ignore", category=StudyWarning):
            self.fit(study.features, study.outcome, study.groups, study.weights)
        record = self.model_.record
        doubts = tuple(each["text"] for each in findings) or record.doubts
        record = replace(record, label=study.label, positive=study.positive, doubts=doubts)
        self.model_ = replace(self.model_, record=record).with_schema(
            study.with_aliases(self.schema_)
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`; NaN for an unusable row."""
        matrix = self._encode(X)
        if self._fuses_test_set:
            from fewrisk.training.gp.transductive import fuse_test_set

            latent = fuse_test_set(*self.branch_latents(X))
            risk = expit(self.model_.frozen.calibration.log_odds(latent))
            risk[np.isnan(self.model_.frozen(matrix)[:, 0])] = np.nan
        else:
            risk = self.model_.frozen(matrix)[:, 0]
        return np.column_stack([1 - risk, risk] if self.model_.positive_index else [risk, 1 - risk])

    def predict(self, X: Any) -> Array:
        """The other label where the decision is `clear`, and the event's for `alert` or `unsure`.

        With no event named, it is the likelier label.
        """
        check_is_fitted(self)
        if not self.model_.record.positive:
            return np.asarray(self.classes_[likelier_class(self.predict_proba(X))])
        clear = self.model_.frozen(self._encode(X))[:, 3] == DECISIONS.index("clear")
        if self._fuses_test_set:
            clear &= self.predict_proba(X)[:, self.model_.positive_index] <= self.threshold_
        return np.asarray(self.classes_[clear ^ self.model_.positive_index])

    def predict_interval(self, X: Any) -> Array:
        """The 90% interval of the event's risk [N, 2]."""
        matrix = self._encode(X)
        return self.model_.frozen(matrix)[:, 1:3]

    def branch_latents(self, X: Any) -> tuple[Array, Array]:
        """Each branch's latent mean and variance [N, branches], in uncalibrated log odds."""
        matrix, model = self._encode(X), self.model_
        if self.model_.settings.method == "idem":
            raise FewriskError("the method 'idem' has no branches")
        heads = network_heads(model.frozen.ramps, model.frozen.network, matrix)
        return branch_latents(heads, model.variance_ratios)

    def embed(self, X: Any) -> Array:
        """IDEM's embedding of each row."""
        matrix, model = self._encode(X), self.model_
        if model.encoder is None:
            raise FewriskError("the method 'gp-ensemble' has no encoder")
        return network_heads(model.frozen.ramps, model.encoder, matrix)

    def retargeted(
        self,
        *,
        sensitivity: float | None = None,
        prevalence: float | None = None,
        threshold: float | None = None,
        alert_rate: float | None = None,
    ) -> Self:
        """A copy with another prevalence, or another threshold. Nothing is refitted.

        The threshold is set by one of: the share of events to catch, the risk itself, or the
        largest share of patients that may alert.
        """
        check_is_fitted(self)
        model = self.model_.retargeted(
            sensitivity=sensitivity,
            prevalence=prevalence,
            threshold=threshold,
            alert_rate=alert_rate,
        )
        other = copy(self).set_params(sensitivity=model.sensitivity)
        other.model_ = model
        return cast(Self, other)

    def save(self, path: StrPath) -> None:
        check_is_fitted(self)
        storage.save(self.model_, path)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        model = storage.load(path)
        event = model.positive_index
        was_named = model.record.positive and event != evident_event(model.classes)
        estimator = cls(
            **asdict(model.settings),
            categorical=model.categorical,
            dictionary=stated_in(model.schema),
            positive=model.classes[event] if was_named else None,
            random_state=model.record.seed,
        )
        estimator.sensitivity, estimator.model_ = model.sensitivity, model
        return estimator

    @property
    def classes_(self) -> Array:
        return np.array(self.model_.classes)

    @property
    def n_features_in_(self) -> int:
        return len(self.model_.given_names)

    @property
    def feature_names_in_(self) -> Array:
        if not self.model_.named:
            raise AttributeError("the model was fitted without column names")
        return np.array(self.model_.given_names, object)

    @property
    def feature_importances_(self) -> Array:
        """Each given column's share of the attention. They sum to 1; one left out has 0."""
        check_is_fitted(self)
        attention = dict(zip(self.schema_.names, self.model_.attention, strict=True))
        return np.array([attention.get(name, 0.0) for name in self.model_.given_names])

    @property
    def schema_(self) -> Schema:
        """The columns that the model uses, in the order of its feature vector."""
        return self.model_.schema

    @property
    def threshold_(self) -> float:
        return self.model_.frozen.threshold

    @property
    def _fuses_test_set(self) -> bool:
        return self.model_.settings.fusion == "test-set" and self.model_.settings.method != "idem"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _encode(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.schema_.encode(columns_as_fitted(X, self.model_.given_names, self.model_.named))

    def _categorical_names(self, names: Sequence[str]) -> list[str]:
        given = () if self.categorical is None else self.categorical
        # A position past the end stays as it is, and is then reported as no column's name.
        by_position: dict[object, str] = dict(enumerate(names))
        wanted = [given] if isinstance(given, str | int) else list(given)
        if wanted and all(isinstance(column, bool | np.bool_) for column in wanted):
            if len(wanted) != len(names):
                raise FewriskError(
                    f"X has {len(names)} columns, but the mask `categorical` has {len(wanted)}"
                )
            return list(compress(names, wanted))
        return [by_position.get(column, str(column)) for column in wanted]

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            if (seed := int(self.random_state)) < 0:
                raise FewriskError(f"the seed must not be negative, but it is {seed}")
            return seed
        return int(check_random_state(self.random_state).randint(2**31))


def _sha256(description: object, *arrays: Array) -> str:
    digest = hashlib.sha256(json.dumps(description, default=float).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()

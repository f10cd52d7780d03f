"""Every step that sees labels. Each training set has a learner, and all are fitted as a batch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import network_heads
from fewrisk.frozen.network import Network
from fewrisk.frozen.ramps import Ramps
from fewrisk.frozen.readout import Prototypes
from fewrisk.training import tuned
from fewrisk.training.batch import Batch
from fewrisk.training.features.basis import Basis
from fewrisk.training.features.relevance import strongest_columns
from fewrisk.training.gp.ensemble import Ensemble, fit_ensemble
from fewrisk.training.gp.modifiers import fit_modifiers
from fewrisk.training.guidance import Guidance
from fewrisk.training.idem.deep_kernel import fit_deep_kernel
from fewrisk.training.idem.encoder import Encoder
from fewrisk.training.idem.siamese import prototypes, train_on_pairs
from fewrisk.training.sample import Sample
from fewrisk.training.settings import Settings
from fewrisk.training.tensors import Draws, to_array
from fewrisk.training.trees import fit_trees

STAGES = 4  # The features, IDEM, the ensemble and the residual terms.


@dataclass(frozen=True)
class Learner:
    """What one training set taught. No network includes the rows' offsets."""

    columns: Array  # Those of the table that it uses.
    ramps: Ramps
    network: Network  # To the ensemble's heads, or for IDEM alone to the embedding.
    encoder: Network | None
    attention: Array  # [columns]: each one's share of the variance of the attended features.
    variance_ratios: Array = field(default_factory=lambda: np.ones(0))
    prototypes: Prototypes | None = None
    # Each has one head, to be added to the latent if held-out rows agree.
    residual_terms: dict[str, Network] = field(default_factory=dict)

    def heads(self, network: Network, matrix: Array) -> Array:
        return network_heads(self.ramps, network, matrix[:, self.columns])


def fit_learners(
    samples: list[Sample],
    guidance: list[Guidance],
    levels: Array,
    settings: Settings,
    draws: Draws,
    *,
    wide: bool,
    advance: Callable[[], object] = lambda: None,
) -> list[Learner]:
    """`levels` is each column's number of categories. `advance` is called after each stage."""
    columns, batch = _prepared(samples, guidance, levels, settings, draws, wide=wide)
    advance()
    attention, encoder = draws.stacked([basis.relevance for basis in batch.bases]), None
    if settings.method != "gp-ensemble":
        encoder = Encoder(batch, [levels[own] > 2 for own in columns], draws)
        sharpness = train_on_pairs(encoder, batch, settings, draws)
        attention = encoder.attention().detach()
        if settings.method == "idem":
            readouts = prototypes(encoder, batch, sharpness, settings.distance)
            shares = _variance_shares(batch, to_array(attention))
            return [
                Learner(own, basis.ramps, network, network, share, prototypes=readout)
                for own, basis, network, share, readout in zip(
                    columns, batch.bases, encoder.frozen(), shares, readouts, strict=True
                )
            ]

    advance()
    encoders = [None] * len(samples) if encoder is None else encoder.frozen()
    ensemble = fit_ensemble(batch, attention, settings, draws)
    advance()
    shares = _variance_shares(batch, to_array(ensemble.kernel.attention()))
    prevalences = [sample.prevalence for sample in samples]
    residual_terms = _residual_terms(batch, prevalences, ensemble, encoder, shares, settings, draws)
    advance()
    return [
        Learner(
            columns[at],
            basis.ramps,
            ensemble.networks[at],
            encoders[at],
            shares[at],
            ensemble.variance_ratios[at],
            residual_terms={name: networks[at] for name, networks in residual_terms.items()},
        )
        for at, basis in enumerate(batch.bases)
    ]


def _prepared(
    samples: list[Sample],
    guidance: list[Guidance],
    levels: Array,
    settings: Settings,
    draws: Draws,
    *,
    wide: bool,
) -> tuple[list[Array], Batch]:
    """The columns that each learner keeps, and the features of as many rows as it can afford."""
    features_a_column = np.clip(levels, 2, tuned.COMMON_LEVELS)[: tuned.MOST_COLUMNS]
    affordable = int(tuned.MOST_CELLS / features_a_column.sum())
    columns, bases, kept, features = [], [], [], []
    for whole, known in zip(samples, guidance, strict=True):
        rarer = int(np.bincount(whole.outcome).min())
        sample = whole.case_control(max(affordable // 2, affordable - rarer), draws.random)[1]
        columns.append(own := strongest_columns(sample, levels, known, wide=wide))
        kept.append(replace(sample, matrix=sample.matrix[:, own]))
        basis, rows = Basis.fit(
            kept[-1], levels[own], known[own], attend=settings.attention, wide=wide
        )
        bases.append(basis)
        features.append(rows)
    return columns, Batch.of(bases, kept, features, draws)


def _variance_shares(batch: Batch, attention: Array) -> list[Array]:
    variances = [
        own[: len(basis.variances)] * basis.variances + 1e-12
        for own, basis in zip(attention, batch.bases, strict=True)
    ]
    return [own / own.sum() for own in variances]


def _residual_terms(
    batch: Batch,
    prevalences: list[float],
    ensemble: Ensemble,
    encoder: Encoder | None,
    attention: list[Array],
    settings: Settings,
    draws: Draws,
) -> dict[str, list[Network]]:
    """The terms that are worth trying on what the kernel leaves, each for every learner."""
    events = max(sample.minority_weight for sample in batch.samples)
    signal = batch.likelihood.explained(ensemble.left_out, batch.intercepts(draws)).mean()
    promising = events >= tuned.FEWEST_EVENTS[int(signal > tuned.STRONG_SIGNAL)]
    wanted = ("always", "auto") if promising else ("always",)
    # A patient's repeated rows weigh little, but each is one more to learn by heart.
    event_rows = max(events, int(np.bincount(batch.samples[-1].outcome).min()))
    is_supported = event_rows >= tuned.EVENTS_A_RAMP * len(batch.bases[-1].ramps.source)
    terms = {}
    if settings.trees in wanted:
        left_out = to_array(ensemble.left_out)[:, 0]
        learners = zip(batch.bases, batch.samples, prevalences, left_out, attention, strict=True)
        terms["trees"] = [fit_trees(*learner, draws.random) for learner in learners]
    if promising and batch.bases[-1].guidance.is_time.any():
        terms["modifiers"] = fit_modifiers(ensemble, batch, draws)
    if encoder is not None and settings.embedding in (wanted if is_supported else ("always",)):
        terms["embedding"] = fit_deep_kernel(encoder, batch, ensemble.left_out, draws)
    return terms

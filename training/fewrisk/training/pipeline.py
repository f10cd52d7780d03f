"""A whole fit: learners on folds give held-out predictions, and one on all rows is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Network
from fewrisk.frozen.readout import Fusion, Prototypes
from fewrisk.frozen.safeguards import Safeguards
from fewrisk.runtime.schema import Schema
from fewrisk.training import tuned
from fewrisk.training.calibration import fit_calibration
from fewrisk.training.features.relevance import is_wide
from fewrisk.training.folds import FEWEST_OF_A_CLASS, INNER_FOLDS, held_out_folds, units_by_outcome
from fewrisk.training.gp import fusion
from fewrisk.training.held_out import HeldOut
from fewrisk.training.learner import STAGES, Learner, fit_learners
from fewrisk.training.model import Fit
from fewrisk.training.priors.prior import Prior, check_settings
from fewrisk.training.priors.source import Source
from fewrisk.training.safeguards import fit_safeguards
from fewrisk.training.sample import Sample
from fewrisk.training.settings import Settings
from fewrisk.training.stacking import earned_shares
from fewrisk.training.tensors import Draws, choose_device, training_state


@dataclass(frozen=True)
class Learned:
    """A model before calibration."""

    learner: Learner  # Of all rows.
    readout: Fusion | Prototypes
    held_out_latent: Array  # For each row of the sample, from a learner that did not fit it.
    kernel_share: float = 1.0  # Less than all, where other sites' models are the prior mean.


def fit(
    sample: Sample,
    schema: Schema,
    sources: Sequence[Source],
    settings: Settings,
    seed: int,
    *,
    verbose: bool,
) -> Fit:
    """The model may use fewer columns than `schema` has."""
    check_settings(settings, schema, has_sources=bool(sources))
    draws = Draws(seed, choose_device(settings.device, sample.matrix.size))
    # Copies of a patient or two can be fitted, but holding some of them out proves nothing.
    if only_copies := min(units_by_outcome(sample.outcome, sample.unit)) < FEWEST_OF_A_CLASS:
        sample = sample.with_copies_apart(INNER_FOLDS)
    is_grouped = sample.unit.max() + 1 < len(sample)
    folds = held_out_folds(sample.outcome, sample.unit if is_grouped else None, draws.seed())
    shown = "training {percentage:3.0f}%|{bar:30}| {elapsed}"
    bar = tqdm(total=STAGES + 1, disable=not verbose, bar_format=shown)
    with bar, training_state(draws.device):
        learned = learn(sample, folds, schema, sources, settings, draws, bar.update)
        fitted = finish(learned, sample, schema, settings)
        bar.update(bar.total - bar.n)
    if only_copies:
        safeguards = replace(fitted.frozen.safeguards, unproven=True)
        return replace(fitted, frozen=replace(fitted.frozen, safeguards=safeguards))
    return fitted


def learn(
    sample: Sample,
    folds: list[Array],
    schema: Schema,
    sources: Sequence[Source],
    settings: Settings,
    draws: Draws,
    advance: Callable[[], object],
) -> Learned:
    everyone = np.arange(len(sample))
    training_sets = [*(sample[np.delete(everyone, rows)] for rows in folds), sample]
    wide = is_wide(sample.matrix)  # Of all rows, so that the folds stand for the final learner.
    levels = np.array([len(column.categories or ()) for column in schema.columns])
    priors = [Prior.of(rows, schema, sources) for rows in training_sets]
    samples = [one.sample.discounted_for_repeats() for one in priors]
    guidance = [one.guidance for one in priors]
    fitted = fit_learners(samples, guidance, levels, settings, draws, wide=wide, advance=advance)
    *learners, final = (
        prior.completed(learner, draws.random)
        for prior, learner in zip(priors, fitted, strict=True)
    )

    def held_out(networks: list[Network]) -> Array:
        """The heads of each row, from the network of the learner that did not fit it."""
        parts = [
            learner.heads(network, sample.matrix[rows])
            for learner, network, rows in zip(learners, networks, folds, strict=True)
        ]
        heads: Array = np.concatenate(parts)[np.argsort(np.concatenate(folds))]
        return heads

    heads = held_out([learner.network for learner in learners])
    if final.prototypes is not None:
        latent = np.empty(len(sample))
        for learner, rows in zip(learners, folds, strict=True):
            assert learner.prototypes is not None
            latent[rows] = learner.prototypes(heads[rows]).mean[:, 0]
        return Learned(final, final.prototypes, latent)

    is_mean = np.arange(heads.shape[1]) < settings.n_branches
    latent = heads[:, is_mean].mean(axis=1)
    terms = {
        name: held_out([learner.residual_terms[name] for learner in learners])
        for name in final.residual_terms
    }
    changes = {name: own[:, 0] - tuned.REPLACED[name] * latent for name, own in terms.items()}
    forced = [name for name in terms if getattr(settings, name, "auto") == "always"]
    if shares := earned_shares(latent, changes, sample, forced):
        kept = 1 - is_mean * sum(share * tuned.REPLACED[name] for name, share in shares.items())
        heads, network = heads * kept, final.network.mixed(np.diag(kept))
        for name, share in shares.items():
            heads = heads + terms[name] * share * is_mean
            network = network + final.residual_terms[name].mixed(share * is_mean[None])
        final = replace(final, network=network)

    readout = fusion.average(settings.n_branches)
    if settings.fusion == "gplvm":
        readout = fusion.gplvm(*fusion.branch_latents(heads, final.variance_ratios))
    # Test-set fusion is given the plain means, and a few heads cannot hold the variance of a wide
    # table well enough to rank by it.
    if settings.fusion != "test-set" and not wide:
        readout = fusion.moderated(readout)
    return Learned(final, readout, readout(heads).mean[:, 0], guidance[-1].variance)


def finish(learned: Learned, sample: Sample, schema: Schema, settings: Settings) -> Fit:
    """Calibrate on the held-out latent, and set the threshold and the safeguards."""
    learner, latent = learned.learner, learned.held_out_latent
    calibration = fit_calibration(latent, sample.outcome, sample.weight, learned.kernel_share)
    rows = sample.repeated()
    outcome = sample.outcome[rows]
    held_out = HeldOut(*(np.sort(latent[rows[outcome == label]]) for label in (1, 0)))
    frozen = FrozenModel(
        Schema(tuple(schema.columns[at] for at in learner.columns)),
        learner.ramps,
        learner.network,
        learned.readout,
        calibration,
        held_out.threshold(calibration, settings.sensitivity),
        Safeguards((), 0, unproven=True),  # Fitting the real ones needs the model's risks.
    )
    matrix = sample.matrix[np.ix_(rows, learner.columns)]
    safeguards = fit_safeguards(frozen, matrix, outcome, sample.unit[rows], held_out)
    return Fit(
        frozen=replace(frozen, safeguards=safeguards),
        encoder=learner.encoder,
        variance_ratios=learner.variance_ratios,
        attention=learner.attention,
        held_out=held_out,
        sensitivity=float(settings.sensitivity),
        prevalence=sample.prevalence,
    )

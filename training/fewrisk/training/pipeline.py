"""A whole fit: learners on folds give held-out predictions, and one on all rows is kept."""

import numpy as np
from tqdm import tqdm

from fewrisk.runtime.errors import FewriskError
from fewrisk.training.calibration import Calibration
from fewrisk.training.fitted import Fitted, HeldOut
from fewrisk.training.fusion import Fusion, branch_latents
from fewrisk.training.graph import Array
from fewrisk.training.guards import Guards
from fewrisk.training.learner import Learner
from fewrisk.training.predictor import Predictor, latent_values
from fewrisk.training.prototypes import Prototypes
from fewrisk.training.relevance import is_wide
from fewrisk.training.settings import Settings
from fewrisk.training.tensors import Draws, choose_device, training_state

FOLDS = 4
FEWEST_OF_A_CLASS = 3


def fit(
    matrix: Array,
    outcome: Array,
    groups: Array | None,
    levels: Array,
    settings: Settings,
    seed: int,
    *,
    verbose: bool,
) -> tuple[Fitted, Array]:
    """The model, and the columns that it uses."""
    draws = Draws(seed, choose_device(settings.device, matrix.size))
    folds = held_out_folds(outcome, groups, draws.seed())
    wide = is_wide(matrix)  # Of all the rows, so that the folds stand for the model that is kept.
    shown = "training {percentage:3.0f}%|{bar:30}| {elapsed}"
    bar = tqdm(total=2 * len(folds) + 2, disable=not verbose, bar_format=shown)
    with bar, training_state(draws.device):
        learners = []
        for rows in [*folds, np.array([], np.intp)]:
            training = np.delete(matrix, rows, axis=0), np.delete(outcome, rows)
            learners.append(Learner(*training, levels, settings, draws, wide=wide))
            bar.update()
        final = learners.pop()
        trials = [(learner, matrix[rows]) for learner, rows in zip(learners, folds, strict=True)]
        truth = outcome[np.concatenate(folds)]

        readout: Fusion | Prototypes
        parts, ratios = [], np.ones(0)
        if settings.method == "idem":
            for learner, rows in trials:
                network, readout = learner.prototypes()
                parts.append(latent_values(readout, learner.heads(network, rows)))
            latent = np.concatenate(parts)
            network, readout = final.prototypes()
        else:
            embed = _uses_embedding(trials, truth, settings)
            for learner, rows in trials:
                parts.append(learner.heads(learner.branches(embed=embed).network, rows))
                bar.update()
            branches, heads = final.branches(embed=embed), np.concatenate(parts)
            network, ratios = branches.network, branches.variance_ratios
            readout = Fusion.average(settings.n_branches)
            if settings.fusion == "gplvm":
                readout = Fusion.gplvm(*branch_latents(heads, ratios))
            # Test-set fusion is given the plain means, and a few heads cannot hold the variance of
            # a wide table well enough to rank by it.
            if settings.fusion != "test-set" and not wide:
                readout = readout.moderated()
            latent = latent_values(readout, heads)

        calibration = Calibration.fit(latent, truth)
        held_out = HeldOut(np.sort(latent[truth == 1]), np.sort(latent[truth == 0]))
        calibration = calibration.for_sensitivity(
            held_out.events, held_out.others, settings.sensitivity
        )
        guards = Guards.fit(matrix[:, final.columns], levels[final.columns])
        fitted = Fitted(
            predictor=Predictor(final.basis.ramps, network, readout, calibration, guards),
            encoder=None if final.encoder is None else final.encoder.frozen(),
            variance_ratios=ratios,
            attention=final.attention(),
            held_out=held_out,
            sensitivity=float(settings.sensitivity),
            prevalence=float(outcome.mean()),
        )
        bar.update(bar.total - bar.n)
    return fitted, final.columns


def held_out_folds(outcome: Array, groups: Array | None, seed: int) -> list[Array]:
    """The rows of each fold. A group stays in one fold, and the other folds hold both classes."""
    units = np.arange(len(outcome)) if groups is None else groups
    counts = [len(np.unique(units[outcome == label])) for label in (0, 1)]
    if min(counts) < FEWEST_OF_A_CLASS:
        unit = "rows" if groups is None else "groups"
        raise FewriskError(
            f"training needs at least {FEWEST_OF_A_CLASS} {unit} with the event and "
            f"{FEWEST_OF_A_CLASS} without, but there are {counts[1]} with and {counts[0]} without"
        )
    # Dealing out shuffled groups, those with the rarer class first, spreads both classes evenly.
    rare = outcome == np.argmin(counts)
    rare_rows, sizes = np.bincount(units, rare), np.bincount(units)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    kind = (rare_rows == 0).astype(int) + (rare_rows < sizes)
    order = shuffled[np.argsort(kind[shuffled], kind="stable")]
    fold = np.argsort(order) % FOLDS
    return [rows for at in range(FOLDS) if len(rows := np.flatnonzero(fold[units] == at))]


def _uses_embedding(trials: list[tuple[Learner, Array]], truth: Array, settings: Settings) -> bool:
    """On "auto": whether it lowers the held-out log loss by over three standard errors."""
    if settings.method != "full" or settings.embedding != "auto":
        return settings.method == "full" and settings.embedding == "always"
    losses = []
    for embed in (False, True):
        latent = np.concatenate([one.pooled_latent(rows, embed=embed) for one, rows in trials])
        odds = Calibration.fit(latent, truth).log_odds(latent)
        losses.append(np.logaddexp(0, odds) - truth * odds)
    gain = losses[0] - losses[1]
    return bool(gain.mean() > 3 * gain.std() / np.sqrt(len(gain)))

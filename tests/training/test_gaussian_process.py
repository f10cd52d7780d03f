"""The kernel, the likelihood and Laplace's approximation, against scikit-learn and GPyTorch."""

from dataclasses import replace

import gpytorch
import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import LogisticRegression

from fewrisk.frozen.model import network_heads
from fewrisk.training import tuned
from fewrisk.training.batch import Batch
from fewrisk.training.features.basis import Basis, ramp_values
from fewrisk.training.gp import laplace
from fewrisk.training.gp.ensemble import fit_ensemble
from fewrisk.training.gp.fusion import branch_latents
from fewrisk.training.gp.likelihood import Likelihood
from fewrisk.training.gp.resampling import undersampled, with_smote
from fewrisk.training.gp.terms import Linear
from fewrisk.training.guidance import Guidance
from fewrisk.training.sample import Sample
from fewrisk.training.tensors import Draws
from tests.cohorts import patients

LEVELS = np.array([0, 0, 2, 3, 0])


def independent_gp(features, outcome):
    kernel = DotProduct(sigma_0=0, sigma_0_bounds="fixed")
    return GaussianProcessClassifier(kernel, optimizer=None).fit(features, outcome)


def cpu_draws():
    return Draws(0, torch.device("cpu"))


def batch_of(samples):
    fits = [
        Basis.fit(sample, LEVELS, Guidance.none(len(LEVELS)), attend=True, wide=False)
        for sample in samples
    ]
    return Batch.of([fit[0] for fit in fits], samples, [fit[1] for fit in fits], cpu_draws())


def ensemble_of(batch, settings):
    draws = cpu_draws()
    attention = draws.stacked([basis.relevance for basis in batch.bases])
    return fit_ensemble(batch, attention, settings, draws)


@pytest.fixture(scope="module")
def settings(ward_model):
    return replace(ward_model.model_.settings, n_branches=1, majority_share=1.0)


@pytest.fixture(scope="module")
def batch(ward_model):
    """The first learner has fewer rows than the second, so it is padded."""
    tables = patients(300), patients(400, seed=2)
    return batch_of([Sample.of(ward_model.schema_.encode(x), y) for x, y, _ in tables])


@pytest.fixture(scope="module")
def ensemble(batch, settings):
    return ensemble_of(batch, settings)


@pytest.fixture(scope="module")
def new(ward_model, batch):
    """Some new rows, and their features for each learner."""
    matrix = ward_model.schema_.encode(patients(200, seed=1)[0])
    inputs = {
        block: cpu_draws().stacked(
            [basis.blocks[block](ramp_values(basis.ramps, matrix)) for basis in batch.bases]
        )
        for block in batch.inputs
    }
    return matrix, inputs


def test_latent_mean_and_variance_match_scikit_learn(batch, ensemble, settings, new, monkeypatch):
    (matrix, inputs), sample, ramps = new, batch.samples[0], batch.bases[0].ramps
    known = ensemble.kernel.features(batch.inputs)[0, : len(sample)].double().numpy()
    features = ensemble.kernel.features(inputs)
    truth = independent_gp(known, sample.outcome)
    mean, variance = truth.latent_mean_and_variance(features[0].double().numpy())

    heads = network_heads(ramps, ensemble.networks[0], matrix)
    np.testing.assert_allclose(heads[:, 0], mean, atol=2e-3)
    low_rank = branch_latents(heads, ensemble.variance_ratios[0])[1][:, 0]
    unexplained = ensemble.kernel.unexplained(features)[0, 0].numpy()
    error = np.abs(np.sqrt(low_rank / (variance + unexplained)) - 1)
    assert np.median(error) < 0.05
    assert error.max() < 0.35

    monkeypatch.setattr(tuned, "VARIANCE_RANK", 1000)
    whole = network_heads(ramps, ensemble_of(batch, settings).networks[0], matrix)
    np.testing.assert_allclose((whole[:, 1:-1] ** 2).sum(axis=1), variance, rtol=1e-2)


def test_each_term_freezes_to_its_own_features(batch, ensemble, new):
    matrix, inputs = new
    for term in ensemble.kernel.terms:
        frozen = term.frozen(np.tile(np.eye(term.size), (2, 1, 1)))
        for basis, network, own in zip(batch.bases, frozen, term.features(inputs), strict=True):
            found = network_heads(basis.ramps, network, matrix) if network.terms else network.bias
            np.testing.assert_allclose(np.broadcast_to(found, own.shape), own, atol=1e-4)


def test_a_linear_term_is_gpytorch_s_kernel_on_the_attended_features(ensemble, new):
    for term in (each for each in ensemble.kernel.terms if isinstance(each, Linear)):
        root = ensemble.kernel.attention().gather(1, term.column).sqrt()[:, None]
        features, truth = term.features(new[1]), term.kernel(new[1][term.block] * root).to_dense()
        np.testing.assert_allclose(features @ features.mT, truth, atol=1e-4)


def test_the_frozen_centres_are_gpytorch_s_rbf_ard(batch, ensemble, new):
    rbf, layer = ensemble.kernel.rbf, ensemble.networks[0].terms[1]
    count, width = layer.centres.shape
    truth = gpytorch.kernels.RBFKernel(ard_num_dims=width)
    truth.lengthscale = (rbf.kernel.base_kernel.lengthscale / rbf.scales())[0, :, :width]
    expected = truth(new[1]["values"][0, :, :width], rbf.centres()[0, :count, :width]).to_dense()
    actual = replace(layer, weights=np.eye(count))(batch.bases[0].ramps(new[0]))
    np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)


def test_no_centre_is_a_training_row(batch, ensemble):
    assert torch.cdist(ensemble.kernel.rbf.centres(), batch.inputs["values"])[1].min() > 0.01


def test_branches_draw_the_majority_near_the_boundary_and_add_smote_rows(batch, ensemble, settings):
    settings, draws = replace(settings, n_branches=3, majority_share=0.5), cpu_draws()
    drawn = undersampled(batch, ensemble.left_out, settings, draws)
    outcome, weight = batch.samples[1].outcome, drawn.weight[1].numpy()
    assert set(np.unique(weight.round(5))) == {0, 1}
    assert weight[:, outcome == 1].all()
    np.testing.assert_allclose(weight[:, outcome == 0].mean(axis=1), 0.5, atol=0.08)
    latents = [ensemble.left_out[1, 0][(own > 0) & (outcome == 0)].mean() for own in weight]
    assert latents[2] > latents[0] + 0.3

    features = ensemble.kernel.features(batch.inputs)
    features, more = with_smote(batch, features, drawn, 2.0, draws)
    assert (more.weight * more.outcome).sum(-1)[1].tolist() == pytest.approx(
        [3 * outcome.sum()] * 3
    )
    assert len(features[1].unique(dim=0)) > len(outcome) + 5 * outcome.sum()


@pytest.mark.parametrize("options", [{"majority_share": 0.3}, {"smote": 1.0}])
def test_resampling_leaves_the_mean_risk_as_it_was(batch, settings, options):
    network = ensemble_of(batch, replace(settings, n_branches=8, **options)).networks[1]
    sample = batch.samples[1]
    means = network_heads(batch.bases[1].ramps, network, sample.matrix)[:, :8]
    assert expit(means.mean(axis=1)).mean() == pytest.approx(sample.prevalence, rel=0.15)


def small_problem():
    random = np.random.default_rng(0)
    rows, direction = random.normal(size=(2, 40, 4))
    outcome = (rows[:, 0] + random.normal(size=40) > 0.5).astype(float)
    return rows, outcome, random.integers(1, 4, 40), direction


def solved(rows, outcome, weight, offset):
    likelihood = Likelihood(*(torch.tensor(1.0 * x)[None, None] for x in (outcome, weight, offset)))
    features = torch.tensor(rows)[None]
    start = torch.zeros_like(features[:, :1])
    return features, likelihood, laplace.posterior(features, likelihood, start, 12)


def test_weights_and_offsets_give_scikit_learn_s_ridge_logistic_regression():
    rows, outcome, weight, _ = small_problem()
    # An offset is a column whose coefficient is known.
    truth = LogisticRegression(fit_intercept=False, tol=1e-10).fit(rows, outcome, weight).coef_[0]
    fitted = solved(rows[:, 1:], outcome, weight, truth[0] * rows[:, 0])[2]
    np.testing.assert_allclose(fitted.mean[0, 0], truth[1:], atol=1e-5)


def test_evidence_gradient_matches_scikit_learn_s_finite_differences():
    rows, outcome, weight, direction = small_problem()
    gradient = laplace.evidence_gradient(*solved(rows, outcome, weight, np.zeros(40)))[0].numpy()
    up, down = (
        independent_gp(
            np.repeat(rows + step * direction, weight, axis=0), np.repeat(outcome, weight)
        ).log_marginal_likelihood_value_
        for step in (1e-4, -1e-4)
    )
    assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-4, rel=1e-4)


def test_leave_one_out_is_close_to_refitting():
    rows, outcome, _, _ = small_problem()
    found = laplace.leave_one_out(*solved(rows, outcome, np.ones(40), np.zeros(40)))[0, 0]
    model = LogisticRegression(fit_intercept=False)
    truth = [
        model.fit(np.delete(rows, at, 0), np.delete(outcome, at)).decision_function(rows)[at]
        for at in range(40)
    ]
    np.testing.assert_allclose(found, truth, atol=0.06)


def test_features_in_blocks_are_those_of_all_rows_at_once(batch, ensemble, monkeypatch):
    monkeypatch.setattr("fewrisk.training.gp.kernel._BLOCK_ROWS", 64)
    kernel, inputs = ensemble.kernel, batch.inputs
    blocks, whole = kernel.features_in_blocks(inputs), kernel.features(inputs)
    torch.testing.assert_close(blocks, whole, atol=1e-4, rtol=0)

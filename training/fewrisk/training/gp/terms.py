"""The terms of the kernel. Each gives its explicit features, and its frozen form.

GPyTorch holds the hyperparameters, their constraints and their priors, for a batch of learners.
Each raw parameter has a standard normal prior, and `width` [learners] scales its effect.
"""

from collections.abc import Callable
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor, nn

from fewrisk.frozen import network
from fewrisk.frozen.arrays import Array
from fewrisk.training import tuned
from fewrisk.training.batch import Batch, Inputs
from fewrisk.training.features.basis import Block, Features
from fewrisk.training.tensors import to_array


class Term(gpytorch.Module):  # type: ignore[misc]
    """k(x, x') = features(x) · features(x')."""

    size: int  # How many features it has.

    def features(self, inputs: Inputs) -> Tensor:
        """[learners, rows, size]"""
        raise NotImplementedError

    def frozen(self, heads: Array) -> list[network.Network]:
        """For each learner, the network from ramps to `features @ heads[learner]`."""
        raise NotImplementedError


class ColumnWeights(gpytorch.Module):  # type: ignore[misc]
    """Automatic relevance determination: a log-normal weight for each column."""

    def __init__(self, median: Tensor, width: Tensor) -> None:
        super().__init__()
        self.register_parameter("raw_weights", nn.Parameter(torch.zeros_like(median)))
        _log_normal(
            self, "raw_weights", median, tuned.SCALE_DEVIATION * width, tuned.RELEVANCE_DEVIATION
        )

    def forward(self) -> Tensor:
        weights: Tensor = self.raw_weights_constraint.transform(self.raw_weights)
        return weights


class Constant(Term):
    """k = σ²: the intercept."""

    size = 1

    def features(self, inputs: Inputs) -> Tensor:
        return torch.full_like(inputs["values"][..., :1], tuned.CONSTANT_DEVIATION)

    def frozen(self, heads: Array) -> list[network.Network]:
        return [network.Network((), tuned.CONSTANT_DEVIATION * own[0]) for own in heads]


class Linear(Term):
    """k = variance * Σ attention_column(j) * x_j * x'_j, over one block of features.

    On a number's segments this is Brownian motion, which lets each column bend on its own.
    """

    def __init__(
        self,
        batch: Batch,
        block: Block,
        attention: Callable[[], Tensor],
        variance: Tensor,
        width: Tensor,
    ) -> None:
        super().__init__()
        self.block, self.attention = block, attention
        self.own = [basis.blocks[block] for basis in batch.bases]
        self.column = batch.column[block]
        self.size = self.column.shape[1]
        self.kernel = gpytorch.kernels.LinearKernel(batch_shape=variance.shape).to(variance)
        _log_normal(self.kernel, "raw_variance", variance, tuned.SCALE_DEVIATION * width)

    def scales(self) -> Tensor:
        """[learners, 1, size]"""
        weights = self.attention().gather(1, self.column)
        scales: Tensor = (self.kernel.variance * weights[:, None]).sqrt()
        return scales

    def features(self, inputs: Inputs) -> Tensor:
        return inputs[self.block] * self.scales()

    def frozen(self, heads: Array) -> list[network.Network]:
        scaled = to_array(self.scales().mT) * heads
        return [_linear(*learner) for learner in zip(self.own, scaled, strict=True)]


class Burdens(Term):
    """k = Σ b(x) * b(x') over the burdens b, which makes many small effects lean the same way."""

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.own = [basis.blocks["burdens"] for basis in batch.bases]
        self.size = batch.inputs["burdens"].shape[-1]

    def features(self, inputs: Inputs) -> Tensor:
        return inputs["burdens"]

    def frozen(self, heads: Array) -> list[network.Network]:
        return [_linear(*learner) for learner in zip(self.own, heads, strict=True)]


class SpikeAndSlab(Term):
    """Tails and levels that stand out. Each has a wide prior if it is needed, and otherwise none.

    The other terms are tuned first, since a tail that only continues a trend needs nothing more.
    """

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.own = [basis.blocks["slabs"] for basis in batch.bases]
        self.scales = torch.zeros_like(batch.inputs["slabs"][:, :1])
        self.size = self.scales.shape[-1]

    def select(self, batch: Batch, left_out: Tensor) -> Tensor:
        """Weigh each against the latent of the other terms. Returns the weights to start from."""
        slabs, likelihood = batch.inputs["slabs"].mT, batch.likelihood
        effects = torch.linspace(-6, 6, 13, device=slabs.device)
        losses = torch.stack([likelihood.loss(left_out + effect * slabs) for effect in effects], -1)
        log_prior = (-(effects**2) / (2 * tuned.SLAB_VARIANCE)).log_softmax(0)
        log_joint = likelihood.loss(left_out)[..., None] - losses + log_prior
        needed = (log_joint.logsumexp(-1) > tuned.SLAB_RESIDUAL_EVIDENCE)[:, None]
        self.scales = needed * tuned.SLAB_VARIANCE**0.5
        likeliest: Tensor = effects[log_joint.argmax(-1)][:, None] / tuned.SLAB_VARIANCE**0.5
        return needed * likeliest

    def features(self, inputs: Inputs) -> Tensor:
        return inputs["slabs"] * self.scales

    def frozen(self, heads: Array) -> list[network.Network]:
        scaled = to_array(self.scales.mT) * heads
        return [_linear(*learner) for learner in zip(self.own, scaled, strict=True)]


class Rbf(Term):
    """The RBF-ARD kernel on the values, expanded on a few centres (Nyström).

    The centres set the speed of scoring, and keep training rows out of the model.
    """

    def __init__(
        self,
        batch: Batch,
        attention: Callable[[], Tensor],
        centres: tuple[Tensor, Tensor],
        variance: Tensor,
        width: Tensor,
    ) -> None:
        super().__init__()
        self.own = [basis.blocks["values"] for basis in batch.bases]
        self.column, self.attention, self.width = batch.column["values"], attention, width
        self.start, self.is_centre = centres  # [learners, size, values] and [learners, 1, size]
        self.size = self.start.shape[1]
        # A bump rises and falls, so a column with a stated direction must stay out of this term.
        self.is_value = (self.start != 0).any(1, keepdim=True) & ~batch.has_direction[:, None]
        # A column can matter more, or less, in interactions than on its own.
        self.interaction = ColumnWeights(torch.ones_like(attention()), width)
        rbf = gpytorch.kernels.RBFKernel(batch_shape=variance.shape)
        self.kernel = gpytorch.kernels.ScaleKernel(rbf, batch_shape=variance.shape).to(variance)
        deviation = tuned.SCALE_DEVIATION * width
        _log_normal(self.kernel, "raw_outputscale", variance, deviation)
        _log_normal(
            rbf, "raw_lengthscale", torch.full_like(width, tuned.LENGTH_SCALE), deviation / 2
        )
        self.register_parameter("moves", nn.Parameter(torch.zeros_like(self.start)))
        _normal_prior(self, "moves", 1.0)

    def centres(self) -> Tensor:
        """[learners, size, values]: means of several rows, moved by the tuning."""
        moved: Tensor = self.start + tuned.CENTRE_DEVIATION * self.width[:, None, None] * self.moves
        return moved

    def scales(self) -> Tensor:
        """[learners, 1, values]: the factor on each value, before the length scale."""
        weights: Tensor = (self.attention() * self.interaction()).gather(1, self.column)
        return weights.sqrt()[:, None] * self.is_value

    def features(self, inputs: Inputs) -> Tensor:
        # In one call, since GPyTorch compares two sets of equal size on the host.
        scales, centres = self.scales(), self.centres()
        points = torch.cat([centres, inputs["values"]], dim=1) * scales
        alike = self.kernel.base_kernel.forward(points, centres * scales) * self.is_centre
        features: Tensor = alike[:, self.size :] @ self._whitening(alike[:, : self.size])
        return features

    def unexplained(self, features: Tensor) -> Tensor:
        """The prior variance that the centres leave out [learners, 1, rows]."""
        left: Tensor = self.kernel.outputscale[:, None] - features.square().sum(-1)
        return left[:, None]

    def frozen(self, heads: Array) -> list[network.Network]:
        scaled = self.centres() * self.scales()
        among = self.kernel.base_kernel.forward(scaled, scaled) * self.is_centre
        weights = to_array(self._whitening(among)) @ heads
        gains = to_array(self.scales() / self.kernel.base_kernel.lengthscale)
        centres, counts = to_array(self.centres()) * gains, to_array(self.is_centre).sum((1, 2))
        networks = []
        for at, (own, count) in enumerate(zip(self.own, counts.astype(int), strict=True)):
            z = own.scaled(gains[at, 0, : len(own.bias)])
            term = network.Rbf(
                z.weights.toarray(),
                z.bias,
                centres[at, :count, : len(own.bias)],
                np.zeros(count),
                weights[at, :count],
            )
            networks.append(network.Network((term,), np.zeros(heads.shape[-1])))
        return networks

    def _whitening(self, among_centres: Tensor) -> Tensor:
        identity = torch.eye(self.size, device=among_centres.device)
        among_centres = among_centres * self.is_centre.mT + tuned.NUGGET * identity
        root = torch.linalg.cholesky_ex(among_centres).L
        inverse = torch.linalg.solve_triangular(root.mT, identity, upper=True)
        whitening: Tensor = inverse * self.kernel.outputscale.sqrt()[:, None, None]
        return whitening


def _linear(features: Features, heads: Array) -> network.Network:
    weights = features.times(heads)
    return network.Network((network.Linear(weights[:-1]),), weights[-1])


def _log_normal(module: Any, raw: str, median: Tensor, scale: Tensor, deviation: float = 1) -> None:
    """Make a parameter `median * exp(scale * raw)`, where raw ~ N(0, deviation²) starts at 0."""
    shape = getattr(module, raw).shape
    median, scale = median.reshape(shape), scale.reshape(-1, *[1] * (len(shape) - 1))
    positive = gpytorch.constraints.Positive(
        transform=lambda raw: median * (scale * raw).exp(),
        inv_transform=lambda value: (value / median).log() / scale,
    )
    module.register_constraint(raw, positive.to(median))
    _normal_prior(module, raw, deviation)


def _normal_prior(module: Any, raw: str, deviation: float) -> None:
    prior = gpytorch.priors.NormalPrior(0.0, deviation, validate_args=False)
    module.register_prior(f"{raw}_prior", prior.to(getattr(module, raw)), raw)

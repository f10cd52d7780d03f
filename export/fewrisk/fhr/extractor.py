"""Running the feature graph on whole recordings."""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from fewrisk.export.builder import GraphBuilder
from fewrisk.fhr.definition import EPOCH_SAMPLES, Definition
from fewrisk.fhr.features import analyse
from fewrisk.recordings.recording import Floats
from fewrisk.runtime.engine import open_session
from fewrisk.signals.series import gathered, stack

QUALITY = ("signal_loss", "toco_loss")
BATCH = 8  # Windows a call: more only leaves the cache.


@dataclass(frozen=True)
class Annotation:
    """The graph's reading of a whole recording. Events are rows of (first sample, end sample)."""

    baseline: Floats  # One value a sample; NaN without signal.
    accelerations: NDArray[np.int64]
    decelerations: NDArray[np.int64]
    contractions: NDArray[np.int64]


def spans_of(mask: ArrayLike) -> NDArray[np.int64]:
    """A row of (first step, end step) for each unbroken run of a 0/1 mask."""
    return np.flatnonzero(np.diff(np.asarray(mask, int), prepend=0, append=0)).reshape(-1, 2)


def build_feature_graph(definition: Definition) -> tuple[onnx.ModelProto, list[str]]:
    """The graph alone, `window` to `features`, `quality` and `marks`, and its features' names."""
    graph = GraphBuilder()
    found = analyse(graph, graph.input("window", ["N", 2, definition.samples]), definition)
    quality = [
        (mask < 0.5).ones().total() / mask.length
        for mask in (found.trace.valid, found.uterus.alive)
    ]
    marks = (
        (found.trace.covered > 0.5).choose(found.baseline, np.nan),
        found.accelerations.inside,
        found.decelerations.inside,
        found.uterus.contractions.inside,
    )
    features = gathered(list(found.features.values()))
    model = graph.finish(
        {
            "features": (stack(graph, [features]), ["N", features.length]),
            "quality": (stack(graph, quality), ["N", len(quality)]),
            "marks": (
                graph.op("Concat", *(mark.name for mark in marks), axis=1),
                ["N", len(marks), found.baseline.length],
            ),
        }
    )
    return model, list(found.features)


class FeatureExtractor:
    """A trace is float32 [2, samples]: FHR and UC at 4 Hz, with 0 for no signal."""

    def __init__(self, definition: Definition | None = None) -> None:
        self.definition = definition or Definition()
        model, self.names = build_feature_graph(self.definition)
        self._session = open_session(model.SerializeToString())

    def measure(self, trace: Floats) -> tuple[dict[str, float], dict[str, float]]:
        """The features, and apart from them the quality, of the window that ends the trace."""
        size = self.definition.samples
        window = np.pad(trace[:, -size:], [(0, 0), (max(size - trace.shape[1], 0), 0)])
        features, quality = self._session.run(
            ["features", "quality"], {"window": window[None].astype(np.float32)}
        )
        return (
            dict(zip(self.names, features[0].tolist(), strict=True)),
            dict(zip(QUALITY, quality[0].tolist(), strict=True)),
        )

    def annotate(self, trace: Floats) -> Annotation:
        """Join the middle thirds of overlapping windows, padded with no-signal at both ends."""
        size, length = self.definition.samples, trace.shape[1]
        third = size // EPOCH_SAMPLES // 3
        hop = third * EPOCH_SAMPLES
        padded = np.pad(trace.astype(np.float32), [(0, 0), (hop, size)])
        starts = range(0, length, hop)
        pieces = []
        for first in range(0, len(starts), BATCH):
            windows = np.stack([padded[:, at : at + size] for at in starts[first : first + BATCH]])
            pieces.extend(
                self._session.run(["marks"], {"window": windows})[0][..., third : 2 * third]
            )
        baseline, *masks = np.concatenate(pieces, axis=1).repeat(EPOCH_SAMPLES, axis=1)[:, :length]
        return Annotation(baseline, *map(spans_of, masks))

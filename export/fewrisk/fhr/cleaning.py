"""Artefacts and gaps: from 4 Hz samples to short means that can be trusted."""

from dataclasses import dataclass

import numpy as np

from fewrisk.export.builder import GraphBuilder
from fewrisk.fhr.definition import BEAT_SAMPLES, EPOCH_SAMPLES, Definition, epochs
from fewrisk.recordings.recording import HIGHEST_BPM, LOWEST_BPM
from fewrisk.signals.series import Series, masked_mean, ratio

BEATS_AN_EPOCH = EPOCH_SAMPLES // BEAT_SAMPLES
HIGHEST_TOCO = 1000.0


@dataclass(frozen=True)
class Trace:
    """The cleaned heart rate in bpm. Each rate is 0 where its 0/1 mask is."""

    beats: Series  # Every 1.25 s.
    beats_valid: Series
    measured: Series  # Every epoch.
    valid: Series
    bridged: Series  # Every epoch, with short gaps filled.
    covered: Series
    change: Series  # The size of the step from the epoch before, where both are covered.
    change_known: Series


def clean_heart_rate(graph: GraphBuilder, window: str, definition: Definition) -> Trace:
    raw = Series(graph, graph.op("Slice", window, [0], [1], [1]), definition.samples)
    # NaN fails both comparisons, so it leaves here, before any operator that backends differ on.
    plausible = (raw > definition.lowest_bpm - 0.1) & (raw < definition.highest_bpm + 0.1)
    samples = plausible.choose(raw, 0.0)
    share = plausible.ones().block_mean(BEAT_SAMPLES)
    beats = ratio(samples.block_mean(BEAT_SAMPLES), share)

    jump = samples.block_max(BEAT_SAMPLES) - beats
    steady = share.over(0.5) * jump.under(definition.jump_bpm)
    ten_seconds_each_way = np.ones(17)
    surroundings = masked_mean(beats * steady, steady, ten_seconds_each_way)
    beats_valid = steady * abs(beats - surroundings).under(definition.spike_bpm)
    beats = beats * beats_valid

    beats_share = beats_valid.block_mean(BEATS_AN_EPOCH)
    measured = ratio(beats.block_mean(BEATS_AN_EPOCH), beats_share)
    valid = beats_share.over(0.0)

    reach = epochs(definition.bridged_seconds / 2)
    # Closing the mask fills only gaps with signal on both sides; the window's ends are not signal.
    flat = np.ones(2 * reach + 1)
    covered = valid.at_least(valid.moving_any(reach, reach).filtered(flat).over(flat.size - 0.5))
    distance = np.abs(np.arange(-2 * reach, 2 * reach + 1)).clip(min=1)
    nearby = masked_mean(measured, valid, 1 / distance**2)
    bridged = measured + nearby * (covered - valid)
    paired = covered * covered.delayed()
    change = abs(bridged.steps()) * paired
    return Trace(beats, beats_valid, measured, valid, bridged, covered, change, paired)


@dataclass(frozen=True)
class Rate:
    """Each epoch's heart rate in bpm, which is 0 where `valid` is."""

    measured: Series
    valid: Series


def with_extreme_rates(trace: Trace, window: str, definition: Definition) -> Rate:
    """The features drop rates under 50 and over 220 as artefacts. An alarm cannot afford to."""
    raw = _every_fifth(trace.valid.graph, window, 0, definition)
    raw = ((raw > LOWEST_BPM - 0.1) & (raw < HIGHEST_BPM + 0.1)).choose(raw, definition.lowest_bpm)
    extreme = raw.under(definition.lowest_bpm) + raw.over(definition.highest_bpm)
    share = extreme.block_mean(BEATS_AN_EPOCH)
    mean = ratio((raw * extreme).block_mean(BEATS_AN_EPOCH), share)
    mostly = share.over(0.5)
    return Rate(mean * mostly + trace.measured * share.under(0.5), trace.valid.at_least(mostly))


def clean_toco(graph: GraphBuilder, window: str, definition: Definition) -> Series:
    """The contraction channel, every epoch. It is slow, so one sample in five is enough."""
    raw = _every_fifth(graph, window, 1, definition)
    return ((raw > 0.0) & (raw < HIGHEST_TOCO)).choose(raw, 0.0).block_mean(BEATS_AN_EPOCH)


def _every_fifth(graph: GraphBuilder, window: str, channel: int, definition: Definition) -> Series:
    starts, stops = [channel, BEAT_SAMPLES // 2], [channel + 1, definition.samples]
    picked = graph.op("Slice", window, starts, stops, [1, 2], [1, BEAT_SAMPLES])
    return Series(graph, picked, definition.samples // BEAT_SAMPLES)

"""The report's first lines: ranking, calibration and net benefit, each judged in plain words."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from scipy.special import expit, logit, ndtri

from fewrisk.runtime.names import listing

FEWEST_TO_TELL = 20  # Patients with each outcome.
_FEWEST_TO_FAIL = 10  # With fewer, resampled intervals are too narrow to trust.
_SPOILING = {"leak", "leak_by_missing", "training_rows"}
# Each figure's ideal, the values that are near enough, and the widest interval that shows that.
_CALIBRATED = {
    "calibration_intercept": (0, (-0.2, 0.2), (-0.5, 0.5)),
    "calibration_slope": (1, (0.8, 1.25), (0.6, 1.67)),
}
# When the figure is under its ideal, and when it is over.
_FAULTS = {
    "calibration_intercept": ("too high", "too low"),
    "calibration_slope": ("too extreme", "too cautious"),
}
# What decides between two models: the figure, whether more is better, and what it measures.
_COMPARED = (
    ("auroc", 1, "ranking"),
    ("brier", -1, "Brier score"),
    ("net_benefit", 1, "net benefit"),
)
_ROUNDING = 1e-4  # Two exports of one model differ by less.
_SAID = {"holds": "holds", "fails": "fails", "unproven": "is unproven"}

Report = Mapping[str, Any]
Figure = Mapping[str, Any]


@dataclass(frozen=True)
class Judgement:
    status: Literal["holds", "fails", "unproven"]
    evidence: str
    remedy: str | None = None  # A command.


def verdict(report: Report, counts: tuple[int, int]) -> dict[str, Any]:
    """A word and three judgements for programs, and the lines for people.

    `counts` are the patients with the event, and without.
    """
    if report["figures"][report["model"]]["auroc"]["value"] is None:
        lines = ["Nothing can be told: too few rows got a risk. See the warnings."]
        return {"verdict": "unscored", "summary": lines, "judgements": {}}
    calibration = _calibration(report)
    judged = {
        "ranking": _ranking(report),
        "calibration": calibration,
        # Wrong risks put the threshold in the wrong place, so what mends them comes first.
        "net_benefit": _net_benefit(report, calibration.remedy or _adapting(report)),
    }
    word, first = _comparison(report, counts)
    if word == "too_few_events":
        kept = {"fails"} if min(counts) >= _FEWEST_TO_FAIL else set()
        judged = {
            name: each if each.status in kept else Judgement("unproven", each.evidence)
            for name, each in judged.items()
        }
    if failing := [name for name, each in judged.items() if each.status == "fails"]:
        subject = _joined(failing).replace("_", " ")
        first = f"{subject.capitalize()} fail{'s' * (len(failing) == 1)}. {first}"
    lines, remedies = [first], set()
    if any(each["kind"] in _SPOILING for each in report["warnings"]):
        lines.append("Do not rely on these figures until the warnings below are settled.")
    for name, each in judged.items():
        line = f"{name.replace('_', ' ').capitalize()} {_SAID[each.status]}: {each.evidence}."
        if each.remedy and each.remedy not in remedies:
            line += f" To mend it: {each.remedy}"
            remedies.add(each.remedy)
        lines.append(line)
    judgements = {name: asdict(each) for name, each in judged.items()}
    return {"verdict": word, "summary": lines, "judgements": judgements}


def _comparison(report: Report, counts: tuple[int, int]) -> tuple[str, str]:
    """Better is clearly ahead in some figure, and clearly behind in none."""
    ours = report["model"]
    if min(counts) < FEWEST_TO_TELL:
        counted = "groups" if report["data"]["groups"] else "patients"
        return "too_few_events", (
            f"There are too few events to tell how good {ours} is: {counts[0]:,} {counted} have "
            f"the event and {counts[1]:,} do not, and at least {FEWEST_TO_TELL} of each are needed."
        )
    if report["figures"][ours]["auroc"]["low"] <= 0.5:
        return "no_better_than_chance", f"On these data {ours} is no better than chance."
    rivals = _rivals(report)
    ahead = {name: _clearly(report["differences"][name], 1) for name in rivals}
    behind = {name: _clearly(report["differences"][name], -1) for name in rivals}
    beaten = [name for name in rivals if ahead[name] and not behind[name]]
    if beaten == rivals:
        shared = [what for what in ahead[rivals[0]] if all(what in ahead[at] for at in rivals)]
        how = f" in {_joined(shared)}" if shared else ""
        return "better", f"On these data {ours} is better than {_joined(rivals)}{how}."
    also = f" It does beat {_joined(beaten)}." if beaten else ""
    if winners := [name for name in rivals if behind[name] and not ahead[name]]:
        how = _joined([*dict.fromkeys(what for name in winners for what in behind[name])])
        text = f"On these data {ours} is no better: it is worse than {_joined(winners)} in {how}."
        return "worse", text + also
    level = _joined([name for name in rivals if name not in beaten], "or")
    return "no_better", f"As far as these data can tell, {ours} is no better than {level}.{also}"


def _rivals(report: Report) -> list[str]:
    """Whoever gives a second file asks about that one, and not about models fitted on the spot."""
    if len(report.get("files", ())) < 2:
        return list(report["differences"])
    return [name for name in report["differences"] if name in {*report["files"], *report["ward"]}]


def _clearly(differences: Mapping[str, Figure], direction: int) -> list[str]:
    """In what the whole paired interval is on our side (1), or on the other's (-1)."""
    return [
        what
        for name, sign, what in _COMPARED
        if min(direction * sign * differences[name][end] for end in ("low", "high")) > _ROUNDING
    ]


def _ranking(report: Report) -> Judgement:
    auroc = report["figures"][report["model"]]["auroc"]
    evidence = f"AUROC {auroc['value']:.3f} (95% interval {_span(auroc, '.3f')})"
    if others := report["differences"]:
        against = [f"{report['figures'][name]['auroc']['value']:.3f} for {name}" for name in others]
        evidence += f", against {_joined(against)}"
    if (new := report["new_site"].get("auroc")) is not None:
        evidence += f"; at a new site, expect {_span(new, '.2f')}"
    outranked = any("ranking" in _clearly(others[name], -1) for name in _rivals(report))
    if auroc["low"] > 0.5 and not outranked:
        return Judgement("holds", evidence)
    if not outranked and auroc["high"] > 0.7:
        return Judgement("unproven", evidence)
    if report["kind"] == "exported":
        return Judgement("fails", evidence, _adapting(report))
    return Judgement("fails", f"{evidence}; it needs more events, or better columns")


def _calibration(report: Report) -> Judgement:
    ours, data = report["model"], report["data"]
    figures = report["figures"][ours]
    slope, shift = figures["calibration_slope"], figures["calibration_intercept"]["value"]
    mean, rate = figures["mean_risk"]["value"], data["ranked_events"] / data["ranked_rows"]
    too_far = _miscalibrated(figures)
    evidence = f"the mean risk is {mean:.1%} and {rate:.1%} had the event"
    if too_far:
        evidence = f"the risks are {_joined([*too_far.values()])}; {evidence}"
    if slope["value"] is not None:
        evidence += f"; the slope is {slope['value']:.2f} ({_span(slope, '.2f')})"
    if [*too_far] == ["calibration_intercept"] and report["kind"] == "exported":
        # Not the share of events itself: the model already allows for sicker patients.
        share = expit(logit(report["files"][ours]["prevalence"]) + shift)
        command = f"fewrisk export MODEL.fewrisk --prevalence {share:.3g} -o local.onnx"
        return Judgement("fails", evidence, command)
    if too_far:
        return Judgement("fails", evidence, _adapting(report))
    # Risks that are too high in one place and too low in another cancel out.
    for parts, where in ((report["sites"], "at"), (report["periods"], "in")):
        shown = {name: each for name, each in parts.items() if each["figures"]}
        wrong = defaultdict(list)
        for name, part in shown.items():
            faults = _miscalibrated(part["figures"][ours], len(shown))
            if part["too_few_events"]:  # A slope's interval is then far too narrow.
                faults.pop("calibration_slope", None)
            if faults:
                wrong[next(iter(faults.values()))].append(name)
        if wrong:
            each = [f"{fault} {where} {listing(names, 3)}" for fault, names in wrong.items()]
            evidence = f"the risks are right on average, but {_joined(each)}"
            return Judgement("fails", evidence, _adapting(report))
    uncertain = [
        name.removeprefix("calibration_")
        for name, (_, _, (least, most)) in _CALIBRATED.items()
        if (figure := figures[name])["value"] is None
        or not least <= figure["low"] <= figure["high"] <= most
    ]
    if uncertain:
        return Judgement("unproven", f"{evidence}; the {_joined(uncertain)} could still be far off")
    return Judgement("holds", evidence)


def _miscalibrated(figures: Mapping[str, Figure], tests: int = 1) -> dict[str, str]:
    """The figures that are far from ideal, and beyond chance among so many tests (Bonferroni).

    With each goes what it says of the risks.
    """
    wider, found = ndtri(1 - 0.025 / tests) / ndtri(0.975), {}
    for name, (ideal, (least, most), _) in _CALIBRATED.items():
        value, low, high = (figures[name][end] for end in ("value", "low", "high"))
        if value is None or least <= value <= most or low == high:
            continue
        if abs(value - ideal) > wider * abs(value - (low if value > ideal else high)):
            found[name] = _FAULTS[name][value > ideal]
    return found


def _net_benefit(report: Report, remedy: str) -> Judgement:
    figures = report["figures"][report["model"]]
    caught, ppv, gain = figures["sensitivity"], figures["ppv"]["value"], figures["net_benefit_gain"]
    evidence = (
        f"at a threshold of {100 * report['threshold']:.3g}%, "
        f"it catches {caught['value']:.0%} of events ({_span(caught, '.0%')}) with "
        f"{figures['alerts_per_100']['value']:.1f} alerts per 100 rows"
        + ("" if ppv is None else f", of which {ppv:.0%} are right")
    )
    if gain["high"] < 0:
        default = "everyone" if figures["net_benefit"]["value"] > gain["value"] else "no one"
        evidence += f"; at that threshold, acting for {default} does better"
        return Judgement("fails", evidence, remedy)
    return Judgement("holds" if gain["low"] > 0 else "unproven", evidence)


def _adapting(report: Report) -> str:
    """The command that sets the risks and the threshold anew on a site's own patients."""
    data = report["data"]
    table = data["name"] if report["kind"] == "exported" else "LOCAL.csv"
    words = ["fewrisk", "train", table, *data["train_options"]]
    return shlex.join([*words, "--from", "MODEL.fewrisk", "-o", "local.fewrisk"])


def _joined(names: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _span(figure: Figure, form: str) -> str:
    return f"{figure['low']:{form}} to {figure['high']:{form}}"

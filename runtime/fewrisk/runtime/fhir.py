"""Scores as FHIR R4 `RiskAssessment` resources, one on each line, as in FHIR's bulk data files."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.decisions import DECISIONS, reason_names

if TYPE_CHECKING:
    from fewrisk.runtime.scorer import Scorer

_PERCENT = '"unit": "%", "system": "http://unitsofmeasure.org", "code": "%"'


class RiskAssessments:
    """Answers one input's rows, a batch at a time. A row with no id is known by its position.

    The parts that every resource shares are turned into JSON once.
    """

    def __init__(self, scorer: Scorer, id_system: str | None = None, explain: bool = False):
        self._scorer, self._explain = scorer, explain
        self._id_system = f'"system": {json.dumps(id_system)}, ' if id_system else ""
        training = scorer.metadata["training"]
        event = " or ".join(training["positive"])
        self._outcome = json.dumps({"text": f"{training['label'] or 'outcome'} = {event}"})
        model = {"value": scorer.file.checksum}
        self._performer = json.dumps(
            {"type": "Device", "identifier": model, "display": "fewrisk model"}
        )
        self._answered = 0

    def __call__(
        self,
        scores: NDArray[np.float32],
        matrix: NDArray[np.float32],
        ids: Sequence[object],
        notes: Mapping[int, str],
    ) -> bytes:
        lines = []
        for at, (risk, low, high, code, bits) in enumerate(scores.tolist()):
            self._answered += 1
            # FHIR allows no empty text and no empty list.
            rationale = note = ""
            if bits or at in notes:
                reasons = "; ".join(filter(None, [*reason_names(bits), notes.get(at)]))
                rationale = f', "rationale": {json.dumps(reasons)}'
            if self._explain and (explanation := self._scorer.explain(matrix[at]).text()):
                note = f', "note": {json.dumps([{"text": explanation}])}'
            predictions = self._predictions(risk, low, high, DECISIONS[int(code)], rationale)
            lines.append(
                '{"resourceType": "RiskAssessment", "status": "final", '
                f'"subject": {{"type": "Patient", {self._patient(ids[at])}}}, '
                f'"performer": {self._performer}, "prediction": [{predictions}]{note}}}\n'
            )
        return "".join(lines).encode()

    def _patient(self, patient: object) -> str:
        if patient is None or not (value := str(patient).strip()):
            return f'"display": "input record {self._answered}"'
        return f'"identifier": {{{self._id_system}"value": {json.dumps(value)}}}'

    def _predictions(self, risk: float, low: float, high: float, decision: str, why: str) -> str:
        """A prediction holds a number or a range, so the interval is a second one.

        R4 defines both forms of `probability` as percentages.
        """
        verdict = f'"outcome": {self._outcome}, "qualitativeRisk": {{"text": "{decision}"}}'
        if math.isnan(risk):
            return f"{{{verdict}{why}}}"
        return (
            f'{{{verdict}, "probabilityDecimal": {100 * risk:.7g}{why}}}, '
            f'{{"outcome": {self._outcome}, "probabilityRange": {{'
            f'"low": {{"value": {100 * low:.7g}, {_PERCENT}}}, '
            f'"high": {{"value": {100 * high:.7g}, {_PERCENT}}}}}}}'
        )

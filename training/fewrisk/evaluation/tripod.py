"""An appendix for a write-up, by the items of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378).

It says what the report knows of each item, and leaves the others to the authors.
"""

from collections.abc import Mapping
from typing import Any

Report = Mapping[str, Any]

# Items for a model's development only, and for the evaluation of a finished one only.
_DEVELOPMENT = {"9a", "12a", "12b", "12c", "15", "22", "27a", "27b"}
_EVALUATION = {"12f", "12g", "20c", "24"}
_TOPICS = {
    "1": "Title",
    "2": "Abstract",
    "3a": "Healthcare context",
    "3b": "Target population and purpose",
    "3c": "Known health inequalities",
    "4": "Objectives",
    "5a": "Sources of data",
    "5b": "Dates",
    "6a": "Setting",
    "6b": "Eligibility",
    "6c": "Treatments",
    "7": "Data preparation",
    "8a": "Outcome",
    "8b": "Outcome assessors",
    "8c": "Blinding of the outcome",
    "9a": "Choice of predictors",
    "9b": "Definition of predictors",
    "9c": "Predictor assessors",
    "10": "Sample size",
    "11": "Missing data",
    "12a": "Use of the data",
    "12b": "Handling of predictors",
    "12c": "Model and internal validation",
    "12d": "Handling of clusters",
    "12e": "Measures",
    "12f": "Method of updating",
    "12g": "How predictions were made",
    "13": "Class imbalance",
    "14": "Fairness",
    "15": "Output and threshold",
    "16": "Training against evaluation data",
    "17": "Ethical approval",
    "18a": "Funding",
    "18b": "Conflicts of interest",
    "18c": "Protocol",
    "18d": "Registration",
    "18e": "Data sharing",
    "18f": "Code sharing",
    "19": "Patient and public involvement",
    "20a": "Flow of participants",
    "20b": "Characteristics",
    "20c": "Comparison with the development data",
    "21": "Numbers in each analysis",
    "22": "Model specification",
    "23a": "Performance",
    "23b": "Performance across clusters",
    "24": "Results of updating",
    "25": "Interpretation",
    "26": "Limitations",
    "27a": "Poor or absent inputs",
    "27b": "What users must do and know",
    "27c": "Next steps",
}
_MODELS = {
    "full": "an ensemble of Gaussian-process classifiers, with IDEM's attention and embedding",
    "gp-ensemble": "an ensemble of Gaussian-process classifiers",
    "idem": "IDEM, a neural embedding with one prototype for each class",
}


def tripod_items(report: Report) -> list[dict[str, str | None]]:
    """The items that apply. `text` is None for one that is left to the authors."""
    exported = report["kind"] == "exported"
    known = _of_any_study(report) | (_of_evaluation if exported else _of_development)(report)
    return [
        {"item": item, "topic": topic, "text": known.get(item) or None}
        for item, topic in _TOPICS.items()
        if item not in (_DEVELOPMENT if exported else _EVALUATION)
    ]


def method_text(report: Report) -> str:
    method, data = report["method"], report["data"]
    folding = f"{method['folds']}-fold stratified cross-validation"
    folding += " by patient" if data["patients"] else " by group" if data["groups"] else ""
    folding += f", repeated {method['repeats']} times" if method["repeats"] > 1 else ""
    if report["kind"] == "exported":
        return "Each exported file scored every row, with its own threshold. " + (
            f"The baselines were fitted on this table, in {folding}, as plain local models."
            if method["folds"]
            else "There are too few events to fit the baselines."
        )
    site, time = method["site"], method["time"]
    if site and time:
        folding = f"The later rows by {time} of each {site} were tested on the other sites' past"
    elif site:
        folding = f"Each {site} was held out in turn, in {method['folds']} folds"
    elif time:
        folding = f"The later rows by {time} were tested in periods, each after its own past"
    if (site or time) and data["patients"]:
        folding += ", and no tested patient was trained on"
    return (
        f"{folding}. Scaling, encoder, resampling, calibration and threshold were fitted inside "
        "each fold. All models had the same folds."
    )


def _of_any_study(report: Report) -> dict[str, str | None]:
    data, sites, size = report["data"], report["sites"], report["sample_size"]
    left_out, patients = len(data["columns"]["left_out"]), data["patients"]
    subgroups = ", ".join(dict.fromkeys(each["column"] for each in report["subgroups"]))
    ranking = report["judgements"].get("ranking")
    return {
        "3b": report["intended_use"],
        "7": (
            "Columns were checked for leaks, and rows for repeated patients and copies. "
            + ("See Warnings for what was found. " if report["warnings"] else "")
            + (f"Data lists the columns left out ({left_out:,})." if left_out else "")
        ),
        "8a": (
            f"The event is {data['label']} = {' or '.join(data['positive'])}. The authors must add "
            "how and when it was assessed."
        ),
        "10": size
        and (
            f"Development had {size['patients']:,} patients, and the criteria of Riley et al. ask "
            f"for {size['patients_needed']:,}. One row from each would give {size['events']:,} "
            f"events, against {size['events_needed']:,}. This was worked out afterwards, from the "
            "AUROC reached."
        ),
        "11": (
            f"Rows left out for an unknown outcome: {data['unlabelled']:,}. None was left out for "
            "a missing predictor, and nothing was imputed: the model takes a gap as an input."
        ),
        "12d": sites
        and (
            "Figures were worked out for each site, and pooled by a random-effects meta-analysis "
            "(Paule and Mandel), with a 95% prediction interval for a new site."
        ),
        "12e": (
            "Ranking: AUROC and average precision. Calibration: intercept, slope, curve and Brier "
            "score. Utility: net benefit and a decision curve. Intervals and paired differences "
            f"come from {report['method']['resamples']:,} bootstrap resamples of the patients."
        ),
        "14": subgroups and f"Performance was compared by {subgroups}. The model was not adjusted.",
        "20a": (
            f"{data['rows'] + data['unlabelled']:,} rows were read, and {data['rows']:,} had an "
            f"outcome{f', from {patients:,} patients' if patients else ''}. {data['events']:,} had "
            f"the event and {data['rows'] - data['events']:,} did not."
        ),
        "20b": "See Participants.",
        "21": f"{data['tested_rows']:,} rows with {data['tested_events']:,} events were tested.",
        "23a": f"{ranking['evidence']}. See Performance for the other figures."
        if ranking
        else None,
        "23b": sites and "See Sites.",
    }


def _of_development(report: Report) -> dict[str, str | None]:
    method, used = report["method"], len(report["data"]["columns"]["used"])
    settings = method["settings"]
    balancing = (
        f"Each of {settings['n_branches']} branches drew up to {settings['majority_share']:.0%} of "
        f"the majority class, {'with' if settings['smote'] else 'without'} synthetic rows (SMOTE)."
        if settings["method"] != "idem"
        else "The encoder was trained on pairs of rows drawn from both classes."
    )
    return {
        "4": "To develop a model and validate it within one table. The authors must add why.",
        "9a": f"All {used:,} usable columns were candidates. The authors must add why these.",
        "12a": method["text"],
        "12b": (
            "Numbers enter through piecewise linear functions, and categories through indicators, "
            "all learned from the training rows."
        ),
        "12c": (
            f"The model is {_MODELS[settings['method']]}. It was calibrated on inner folds, and "
            "validated as in 12a. Its settings are under Versions and hashes."
        ),
        "13": f"{balancing} The risks were then calibrated on held-out rows, in their true shares.",
        "15": (
            "A risk with a 90% interval, and alert, clear or unsure. The threshold was set on "
            f"inner folds for a sensitivity of {method['sensitivity']:.0%}; its median was "
            f"{report['threshold']:.3g}."
        ),
        "22": (
            "The commands train and export give the whole model in ONNX or in C. "
            "The authors must say where it can be had, and on what terms."
        ),
        "27a": (
            "A patient with an unreadable or unfamiliar value, or without inputs that the model "
            "relies on, is never called clear. The decision is then unsure or alert, with a reason."
        ),
    }


def _of_evaluation(report: Report) -> dict[str, str | None]:
    name, data = report["model"], report["data"]
    file = report["files"][name]
    training = file["training"]
    return {
        "4": f"To evaluate the finished model {name}. The authors must add why.",
        "12f": "None: the file was evaluated as it stands.",
        "12g": f"By the ONNX file {name}, in onnxruntime {report['versions']['onnxruntime']}.",
        "13": f"The file's risks are calibrated for a prevalence of {file['prevalence']:.1%}.",
        "16": (
            f"{training['events'] / training['rows']:.1%} of training rows had the event, and "
            f"{data['events'] / data['rows']:.1%} here. Shifted columns: {len(file['shifted'])}. "
            "The authors must add any difference in setting, eligibility or definitions."
        ),
        "20c": "See Shift from the training data.",
        "24": "None.",
    }

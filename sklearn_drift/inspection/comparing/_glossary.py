"""What a comparison's page explains to a reader who has not seen the code."""

from typing import Any

from ._report import Report

_METRICS = {
    "accuracy": "The share of rows that are predicted right.",
    "balanced_accuracy": "The share of each class that is predicted right, averaged over classes.",
    "roc_auc": "The area under the ROC curve: the chance that a positive row is ranked above a "
    "negative one. Guessing scores 0.5, and no threshold affects it.",
    "average_precision": "The area under the curve of precision against recall.",
    "precision": "The share of the rows predicted positive that are positive.",
    "recall": "The share of the positive rows that are found.",
    "f1": "The harmonic mean of precision and recall.",
    "f1_macro": "The harmonic mean of precision and recall, averaged over classes or labels.",
    "neg_log_loss": "The mean logarithm of the probability given to the right answer; 0 is best.",
    "neg_brier_score": "Minus the mean squared error of the probabilities; 0 is best.",
    "r2": "The share of the target's variance that the predictions explain.",
    "neg_mean_absolute_error": "Minus the mean absolute error; 0 is best.",
    "neg_mean_squared_error": "Minus the mean squared error; 0 is best.",
}


def glossary(report: Report) -> dict[Any, str]:
    """Only the terms that this comparison uses."""
    about = [report.about(test) for test in report.tests]
    terms = {metric: _metric(report, metric) for metric in report.metrics}
    terms["gain"] = f"A model's score minus that of {report.models[0]}, on the same rows."
    terms["95% interval"] = _interval(report)
    if "constants" in report.details:
        terms["always"] = (
            "The score of one answer for every row, chosen with hindsight from those same rows: "
            "the commonest, or for numbers the mean. Its probabilities are the class shares."
        )
    if any(each.get("n_folds") for each in about):
        terms["cross-validated"] = (
            "The training rows are split into folds. A model that is trained here predicts each "
            "fold after training on the others. The predictions are pooled and scored together."
        )
    if any(each.get("is_by_label") for each in about):
        terms["by label"] = (
            "Each label is scored by itself, and the scores are averaged. That is another metric "
            "than the one of whole rows, so compare it only with other figures by label."
        )
    if any(
        each.get("is_debiased", str(t).endswith(", debiased"))
        for t, each in zip(report.tests, about, strict=True)
    ):
        terms["debiased"] = (
            "The same rows, weighted so that the shortcut says nothing about the answer: rows on "
            "which it misleads count for more. It estimates the score where the shortcut no longer "
            "holds. The interval takes the weights as given."
        )
    if "moved_threshold" in report.summary:
        terms["moved threshold"] = (
            f"The score of {report.models[0]} when it is made to predict one class more or less "
            f"often, while it scores at least as well on {report.tests[0]} as the row's model. If "
            "no move does, it is left as it is. The best move is chosen with hindsight for each "
            "test set. A gain that is no larger may be only a moved threshold."
        )
    return terms


def _metric(report: Report, metric: Any) -> str:
    meaning = _METRICS.get(metric, "A score of that name.")
    if metric == "accuracy" and report.details.get("kind") == "labels":
        meaning = "The share of rows with all labels right; if debiased or by label, of labels."
    return f"{meaning} Higher is better."


def _interval(report: Report) -> str:
    has_seeds, n_seeds = report.summary["sd"].notna().any(), len(report.settings["seeds"])
    said = ["It allows for chance in the test rows"]
    if has_seeds:
        said[0] += f" and in the {n_seeds} seeds of training, but not for another training set."
    else:
        said[0] += " alone. Each model ran once, so it says nothing of chance in training."
    if any(report.about(test).get("n_groups") for test in report.tests):
        said.append(
            "Where a test has groups, whole groups are taken as the sample, so rows of one group "
            "may be alike. Elsewhere the rows are taken to be independent."
        )
    else:
        said.append("The rows are taken to be independent.")
    said.append(
        "A gain is clear, and in bold, where its interval leaves out 0. That is not corrected for "
        "the number of models, metrics and tests."
    )
    if len(report.slices) and "changed" in report.details:
        said.append(
            "In a table of slices it is in bold only after Bonferroni's correction for all the "
            "intervals in that table."
        )
    if not report.details:
        said.append("On few rows it may be too narrow, so no slice is marked.")
    return " ".join(said)

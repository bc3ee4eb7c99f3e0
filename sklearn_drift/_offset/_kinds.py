"""Which kind of model this is, and what it can be given."""

import sys
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def _is_instance(model: Any, module: str, name: str) -> bool:
    # Whoever made such a model has imported its library, so there is no need to import it here.
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def is_xgboost(model: Any) -> bool:
    return _is_instance(model, "xgboost", "XGBClassifier")


def is_lightgbm(model: Any) -> bool:
    return _is_instance(model, "lightgbm", "LGBMClassifier")


def is_skorch(model: Any) -> bool:
    return _is_instance(model, "skorch", "NeuralNetClassifier")


def is_own_neural(model: Any) -> bool:
    return _is_instance(model, "sklearn_drift.neural._estimator", "NeuralClassifier")


def _is_adapted(model: Any) -> bool:
    return is_xgboost(model) or is_lightgbm(model) or is_skorch(model)


def final_step(model: Any) -> Any:
    """The model itself, or the classifier at the end of a Pipeline."""
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def needs_encoded_labels(model: Any) -> bool:
    return is_xgboost(model) or is_skorch(model)


def probability_labels(fitted: Any, trained_on: np.ndarray) -> np.ndarray:
    """The user's label for each column of ``predict_proba``, after ``fit_inner``.

    ``trained_on`` holds the sorted classes of the rows that the model was fitted on.
    """
    if needs_encoded_labels(final_step(fitted)):
        return trained_on
    return np.asarray(getattr(fitted, "classes_", trained_on))


def takes_validation(model: Any) -> bool:
    last = final_step(model)
    return _is_adapted(last) or has_fit_parameter(last, "X_val")


def require_offset(model: Any) -> None:
    last = final_step(model)
    if not (_is_adapted(last) or has_fit_parameter(last, "offset")):
        raise ValueError(
            f"{type(last).__name__} takes no offset on its logits, so it cannot be the main model "
            "here. Use ReweightClassifier, which needs only sample_weight, or a main model that "
            "takes one: OffsetLogisticRegression, BertNLI, XGBClassifier, LGBMClassifier or a "
            "skorch NeuralNetClassifier."
        )


def require_weights(model: Any) -> None:
    last = final_step(model)
    if not (is_skorch(last) or _takes_weights(last)):
        raise ValueError(
            f"{type(last).__name__}.fit takes no sample_weight, or holds a model that takes none, "
            "and the rows' weights would be lost. Use a classifier that takes them."
        )


def _takes_weights(model: Any) -> bool:
    # These hand their fit parameters on to the models that they hold.
    for search in ("GridSearchCV", "RandomizedSearchCV"):
        if _is_instance(model, "sklearn.model_selection", search):
            return _takes_weights(model.estimator)
    for ensemble in ("VotingClassifier", "StackingClassifier"):
        if _is_instance(model, "sklearn.ensemble", ensemble):
            return all(each == "drop" or _takes_weights(each) for _, each in model.estimators)
    return has_fit_parameter(model, "sample_weight")

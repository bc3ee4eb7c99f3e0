"""What a page says of the models and the test sets, kept as plain values."""

from typing import Any

import numpy as np
import pandas as pd

from ..._inner import Adapter
from ..._targets import Labels, Number, Options
from ._metrics import Scores
from ._models import parts_of
from ._rehearsal import as_outputs
from ._replay import Replay, positions
from ._test_sets import View

_MOST_SHARES = 10


def describe_model(model: Any) -> dict[str, Any]:
    """Its code, and for one of our algorithms what that does and which shortcut it is told of."""
    adapter = Adapter.of(model)
    model = model if adapter.trains else model.estimator
    algorithm = next((p for p in parts_of(model) if _is_ours(p) and hasattr(p, "main")), None)
    bias = getattr(algorithm, "bias", None)
    return {
        "code": _code(model),
        "does": _first_line(algorithm),
        "shortcut": None if bias is None else describe_bias(bias),
        "is_trained_here": not adapter.is_trained_already(),
    }


def describe_bias(bias: Any) -> tuple[str, str | None]:
    if isinstance(bias, str):
        return bias, "Give probabilities that were computed elsewhere."
    bias = bias if Adapter.of(bias).trains else bias.estimator
    return _code(bias), _first_line(bias)


def _is_ours(model: Any) -> bool:
    return type(model).__module__.startswith("sklearn_drift.")


def _first_line(model: Any) -> str | None:
    return (type(model).__doc__ or "").partition("\n")[0] if _is_ours(model) else None


def _code(model: Any) -> str:
    return " ".join(repr(model).split())


def describe_view(view: View) -> dict[str, Any]:
    test, y = view.test, view.test.rows.y
    if isinstance(test.rows.target, Number):
        shares = (
            f"The target runs from {y.min():.4g} to {y.max():.4g}, with a mean of {y.mean():.4g}."
        )
    elif isinstance(test.rows.target, Labels):
        found = pd.Series(y.mean(axis=0), test.rows.target.classes)
        shares = f"Rows with each label: {_listed(found)}."
    else:
        noun = (
            "Position of the right option" if isinstance(test.rows.target, Options) else "Classes"
        )
        shares = f"{noun}: {_listed(pd.Series(y).value_counts(normalize=True))}."
    return {
        "of": test.name,
        "shares": shares,
        "n_groups": None if test.groups is None else int(test.groups.max()) + 1,
        "n_folds": len(test.folds or ()),
        "is_debiased": view.is_debiased,
        "is_by_label": view.is_by_label,
        "is_not_debiased": any("is not debiased" in each.text for each in view.warnings),
    }


def _listed(shares: pd.Series) -> str:
    shown = shares.sort_values(ascending=False, kind="stable").iloc[:_MOST_SHARES]
    rest = len(shares) - len(shown)
    listed = ", ".join(f"{name} ({100 * share:.3g}%)" for name, share in shown.items())
    return f"{listed}, and {rest} more" if rest else listed


def constant_answer(like: Scores, rows: np.ndarray, classes: Any) -> tuple[str, float]:
    """The commonest answer in these rows, and the score of always giving it.

    Its probabilities are the rows' class shares. ``classes`` names those of ``like``.
    """
    given, y, weight = like.metric.rows, like.y[rows], like.weight(rows)
    if isinstance(given.target, Number):
        mean = np.average(y, weights=weight)
        answer, outputs = f"the mean, {mean:.4g}", {"predict": np.array([mean])}
    elif isinstance(given.target, Labels):
        shares = np.average(y, axis=0, weights=weight)[None]
        outputs = as_outputs(given.target.decide(shares), shares, like.run.outputs)
        answer = "each label's commoner value"
    else:
        shares = np.bincount(positions(y, like.run.classes), weight, len(classes))[None]
        outputs = as_outputs(
            like.run.classes[shares.argmax(axis=1)], shares / shares.sum(), like.run.outputs
        )
        answer = f"{'option ' * isinstance(given.target, Options)}{classes[shares.argmax()]}"
    for_all = {m: np.broadcast_to(v, (len(like.y), *v.shape[1:])) for m, v in outputs.items()}
    return answer, like.of(Replay(for_all, like.run.classes)).on(rows)

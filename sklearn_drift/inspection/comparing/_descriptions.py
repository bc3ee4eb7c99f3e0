"""What a page says of the models and the test sets, kept as plain values."""

from typing import Any

import numpy as np

from ..._bias_step import Shortcut
from ..._inner import Adapter
from ...exceptions import NotDebiasedWarning
from ._metrics import Scores
from ._models import parts_of, trained_parts
from ._rehearsal import as_outputs
from ._replay import Replay
from ._test_sets import View


def describe_model(model: Any) -> dict[str, Any]:
    """Its code, and for one of our algorithms which that is and which shortcut it is told of."""
    adapter = Adapter.of(model)
    ours = (each for each in parts_of(adapter.thawed) if _is_ours(each) and hasattr(each, "main"))
    algorithm = next(ours, None)
    bias = getattr(algorithm, "bias", None)
    return {
        "code": _code(adapter.thawed),
        "algorithm": None if algorithm is None else type(algorithm).__name__,
        "shortcut": None if bias is None else describe_bias(bias),
        "is_trained_here": not adapter.is_trained_already(),
        "holds_trained": bool(trained_parts(model)),
    }


def describe_bias(bias: Any) -> tuple[str, dict[str, Any]]:
    return _code(Adapter.of(bias).thawed), Shortcut.of(bias).named()


def _is_ours(model: Any) -> bool:
    return type(model).__module__.startswith("sklearn_drift.")


def _code(model: Any) -> str:
    return getattr(model, "__name__", None) or " ".join(repr(model).split())


def describe_view(view: View) -> dict[str, Any]:
    test = view.test
    return {
        "of": test.name,
        "shares": test.rows.target.described(test.rows.y),
        "n_groups": None if test.groups is None else int(test.groups.max()) + 1,
        "n_folds": len(test.folds or ()),
        "is_debiased": view.is_debiased,
        "is_by_label": view.is_by_label,
        "is_not_debiased": any(each.category is NotDebiasedWarning for each in view.warnings),
    }


def constant_answer(like: Scores, rows: np.ndarray, classes: Any) -> tuple[str, float]:
    """The commonest answer in these rows, and the score of always giving it.

    Its probabilities are the rows' class shares. ``classes`` names those of ``like``.
    """
    target, decided, proba = like.target.constant(like.y[rows], like.weight(rows))
    outputs = as_outputs(decided, proba, like.run.outputs)
    named = classes[proba.argmax()] if target.one_class_a_row else decided[0]
    answer = target.wording["constant"].format(answer=named)
    for_all = {m: np.broadcast_to(v, (len(like.y), *v.shape[1:])) for m, v in outputs.items()}
    return answer, like.of(Replay(for_all, like.run.classes)).on(rows)

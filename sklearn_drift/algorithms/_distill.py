"""Teach a copy of the main model to give other raw scores, such as the subtracted ones."""

import warnings
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._rows import Rows
from .._targets import Discrete
from .._validation import check_count, draw_seed, own_generator, take_rows

# Of the chance of being drawn. These rows keep the rest of the model as it is.
_UNIFORM_SHARE = 0.25
_MOST_HELD_OUT, _FEWEST_ROWS, _ROWS_AT_ONCE = 400, 10, 256
VARIANTS_IN_A_SET = 4  # they lie in consecutive rows, and share a training step
_LEAST_LEARNED = 0.5
# Decisions that are near ties differ even when nearly all is learned.
_LEAST_AGREEMENT, _NEARLY_ALL_LEARNED = 0.85, 0.9


def distill(
    main: Any, target: Discrete, X: Any, offsets: np.ndarray, n_samples: int, params: dict[str, Any]
) -> Any:
    """``target`` is that of the rows ``X``, and ``offsets`` is what is subtracted from them."""
    check_count(n_samples, "n_samples")
    if len(offsets) < _FEWEST_ROWS:
        raise ValueError(
            f"X has {len(offsets)} rows. Distilling needs hundreds, and best thousands."
        )
    size = _squares(target, offsets)
    if size.max() < 1e-12:
        raise ValueError("Nothing is subtracted from these rows, so there is nothing to distill.")
    student = main._student(params)

    # Gumbel top-k: weighted sampling without replacement. The held-out rows are drawn alike.
    generator = own_generator(draw_seed(student.random_state))
    chances = chances_by(size)
    n_held_out = min(_MOST_HELD_OUT, len(size) // 5)
    drawn = np.argsort(-np.log(chances) - generator.gumbel(size=len(size)))[
        : n_samples + n_held_out
    ]
    drawn = generator.permutation(drawn)

    target, X = target.take(drawn), take_rows(X, drawn)
    before = raw_scores(main, target, X, "reading the original" * bool(student.verbose))
    # Centring keeps the level of a reward model's scores, and changes no probability.
    wanted = before - target.centre(offsets[drawn, : before.shape[1]])
    rows = Rows(X, target.decide(target.inverse(wanted)), target, columns={"wanted": wanted})
    held_out, train = map(rows.take, np.split(np.arange(len(drawn)), [n_held_out]))
    student = taught(student, train.target, train.X, train.columns["wanted"], "distilled")

    after = raw_scores(student, held_out.target, held_out.X, "checking" * bool(student.verbose))
    before = before[:n_held_out, : after.shape[1]]
    student.distillation_ = {"n_train": len(train.y)} | _fidelity(held_out, before, after)
    _report(student.distillation_, student.verbose)
    return student


def chances_by(need: np.ndarray) -> np.ndarray:
    """Each row's relative chance of being drawn, with a mean of 1."""
    return (1 - _UNIFORM_SHARE) * need / need.mean() + _UNIFORM_SHARE


def taught(
    student: Any, target: Discrete, X: Any, wanted: np.ndarray, name: str, sets: Any = None
) -> Any:
    """Train a ``_student`` to give the raw scores ``wanted``. ``name`` ends its source's name.

    Rows that share a number in ``sets`` are variants, which must also agree with each other.
    """
    wanted = wanted[:, : len(target.classes)]
    columns = {"wanted": np.nan_to_num(wanted, neginf=0)} | ({} if sets is None else {"set": sets})
    rows = Rows(X, target.decide(target.inverse(wanted)), target, columns=columns)
    return student._distilled(rows, name, 1 if sets is None else VARIANTS_IN_A_SET)


def raw_scores(model: Any, target: Discrete, X: Any, title: str) -> np.ndarray:
    n_rows = len(X)
    raw = np.full((n_rows, len(target.classes)), -np.inf)
    for start in tqdm(range(0, n_rows, _ROWS_AT_ONCE), title, disable=not title, leave=False):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, n_rows))
        part, some = target.take(rows), take_rows(X, rows)
        if hasattr(model, "decision_function"):  # probabilities would lose the scores' level
            found = model.decision_function(some)
        else:
            found = part.link(part.select(model.predict_proba(some), model.classes_, "main"))
        raw[rows, : found.shape[1]] = found
    return raw


def _squares(target: Discrete, differences: np.ndarray) -> np.ndarray:
    return (target.centre(differences) ** 2).sum(axis=1)


def _fidelity(held_out: Rows, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    target, wanted = held_out.target, held_out.columns["wanted"][:, : after.shape[1]]

    def agreement(raw: np.ndarray) -> float:
        return float(np.mean(target.decide(target.inverse(raw)) == held_out.y))

    def error(raw: np.ndarray) -> float:
        return _squares(
            target, np.nan_to_num(raw, neginf=0) - np.nan_to_num(wanted, neginf=0)
        ).sum()

    learned = float(1 - error(after) / max(error(before), 1e-12))
    least = _LEAST_LEARNED if agreement(after) >= _LEAST_AGREEMENT else _NEARLY_ALL_LEARNED
    return {
        "n_held_out": len(wanted),
        "agreement": agreement(after),
        "agreement_before": agreement(before),
        "learned": learned,
        "follows": learned >= least,
    }


def _report(found: dict[str, Any], verbose: int) -> None:
    message = (
        "On {n_held_out} held-out rows, the distilled model makes {agreement:.1%} of the "
        "subtracted model's decisions, against {agreement_before:.1%} for the original, and has "
        "learned {learned:.0%} of the subtraction."
    ).format(**found)
    if not found["follows"]:
        warnings.warn(
            f"{message} It does not follow closely. Raise n_samples or max_epochs, or change lr. "
            "A shortcut that is not in the texts cannot be learned from them.",
            stacklevel=4,
        )
    elif verbose:
        print(message)

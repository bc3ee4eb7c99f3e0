"""The rows that ``hans`` and ``stress`` share: each debiased model, with its plain one."""

from typing import Any

from sklearn_drift.metrics import make_debiased_scorer

from .checkpoints import HUB_NAMES, REPAIRS, as_it_is, repaired, subtracted
from .data import Data, load, sample
from .mnli import fit_on_mnli, frozen_bias
from .models import describe
from .runs import Cell, Study, grid


def biases(study: Study) -> list[str]:
    return study.choose(["overlap"], ["hypothesis", "cbow", "handcrafted", "overlap"])


def plan_checkpoints(study: Study) -> list[Cell]:
    cells = []
    for main in study.choose(["cross-encoder"], list(HUB_NAMES)):
        cells += grid(main=main, method="as-is", bias="none", seed=0)
        cells += grid(main=main, method="subtract", bias=biases(study), seed=0)
        if main == "cross-encoder":
            cells += grid(
                main=main,
                method=study.choose(["drift", "drawn"], list(REPAIRS)),
                bias="overlap",
                seed=0,
            )
            more = study.choose([], [1, 2])
            cells += grid(main=main, method=["drawn", "distill"], bias="overlap", seed=more)
    return cells


def plan_trained_here(study: Study, methods: list[str]) -> list[Cell]:
    mains = study.choose("bert", "bert", ["bert", "da", "esim"])
    seeds = range(study.choose(1, 1, 3))
    tried = study.choose("overlap", "overlap", biases(study))
    plain = grid(main=mains, method="plain", bias="none", seed=seeds)
    return plain + grid(main=mains, method=methods, bias=tried, seed=seeds)


def contender(study: Study, main: str, method: str, bias: str, seed: int) -> tuple[Any, Any, Any]:
    """Return the fitted model, the plain model to compare it with, and its settings."""
    if main not in HUB_NAMES:
        plain, settings = fit_on_mnli(study, main, "plain", "none", seed)
        if method == "tuned":
            model, settings = _tuned_training(study, main, bias, seed)
        elif method != "plain":
            model, settings = fit_on_mnli(study, main, method, bias, seed)
        return plain if method == "plain" else model, plain, settings
    plain, settings = as_it_is(study, main), {}
    if method in REPAIRS:
        model, settings = repaired(study, main, method, bias, seed)
    elif method == "as-is":
        model = plain
    else:
        model = subtracted(study, main, bias, "strength 1" if method == "tuned" else method)
        if method == "tuned":
            settings = _tune_strength(study, model, dev_rows(study, main, method))
        settings |= {
            "strength": model.strength_,
            "bias": describe(getattr(model.bias, "estimator", None) or model.bias),
        }
    return model, plain, settings | {"checkpoint": HUB_NAMES[main]}


def dev_rows(study: Study, main: str, method: str) -> Data:
    """All of the matched dev set, or a sample for the models that are slow to run on a CPU."""
    n_rows = 1000 if main == "bart" else 3000 if is_repair(main, method) else None
    return sample(load(study, "mnli_dev_matched"), n_rows if study.preset == "cpu" else None)


def is_repair(main: str, method: str) -> bool:
    return main in HUB_NAMES and method in REPAIRS


def _tune_strength(study: Study, model: Any, dev: Data) -> dict[str, Any]:
    """Set the strength with the best debiased accuracy on ``dev``."""
    scorer = make_debiased_scorer(frozen_bias(study, "overlap"))
    strengths = [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2]
    scores = {each: scorer(model.set_params(strength=each), *dev) for each in strengths}
    model.set_params(strength=max(scores, key=scores.__getitem__))
    return {"debiased accuracy by strength": scores}


def _tuned_training(study: Study, main: str, bias: str, seed: int) -> tuple[Any, dict[str, Any]]:
    """The recipe for BERT-base, which has not been run at that scale.

    It is DRiFt against the overlap and a weak learner. Both see the overlap, so their product may
    count it twice, and the strength is chosen by debiased accuracy on the dev set.
    """
    scorer = make_debiased_scorer(frozen_bias(study, "overlap"))
    scores: dict[float, float] = {}
    for strength in study.choose([0, 1], [0, 0.5, 1, 2]):
        candidate = fit_on_mnli(study, main, "drift", bias, seed, strength=strength)
        scores[strength] = scorer(candidate[0], *load(study, "mnli_dev_matched"))
        if max(scores, key=scores.__getitem__) == strength:
            model, settings = candidate
    return model, settings | {"debiased accuracy by strength": scores}

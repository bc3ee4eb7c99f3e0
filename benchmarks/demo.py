"""Find a two-layer BERT's shortcut, pick the remedy and ship it. The pairs may be your own."""

import argparse
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from sklearn_drift import BertNLI, DebiasSearchCV, HypothesisOnly
from sklearn_drift.datasets import load_nli, make_biased_nli
from sklearn_drift.inspection import Shortcuts, find_shortcuts

from .common.models import TINY_BERT

_TWO_WAY = {"entailment", "non-entailment"}


def read(path: Path) -> tuple[Any, np.ndarray]:
    loaded = load_nli(path)
    if loaded.target is None:
        raise ValueError(f"{path} has no labels.")
    print(f"{path}: {len(loaded.target):,} pairs, and {loaded.n_dropped:,} with no label dropped")
    return loaded.data, loaded.target


def accuracy(model: Any, X: Any, y: np.ndarray) -> float:
    predicted = model.predict(X)
    if set(y) <= _TWO_WAY and "non-entailment" not in set(model.classes_):  # as in HANS
        predicted = np.where(predicted == "entailment", "entailment", "non-entailment")
    return float(np.mean(predicted == y))


def own_data(train_path: Path, test_paths: list[Path]) -> tuple[Any, dict[str, Any]]:
    train, tests = read(train_path), {str(path): read(path) for path in test_paths}
    known = set(train[1].tolist())
    for path, (_, y) in tests.items():
        labels = set(y.tolist())
        if not (labels <= known or (labels <= _TWO_WAY and "entailment" in known)):
            raise ValueError(
                f"{path} has the labels {sorted(labels)}, and {train_path} has {sorted(known)}."
            )
    return train, tests


def bias_for(found: Shortcuts) -> Any:
    """Stands in for the user's judgement: the hypothesis alone should not decide the label."""
    suspects = found.summary.query("kind == 'words' and where == 'hypothesis' and harmful").index
    if suspects.empty:
        print("No words of the hypothesis were shown to do harm, so the bias is HypothesisOnly().")
        return HypothesisOnly()
    numbers = ", ".join(map(str, suspects))
    print(f"The hypothesis alone should not decide, so the bias is found.bias({numbers}).")
    return found.bias(*suspects)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="make demo", usage='make demo [TRAIN=file TEST="file ..."]'
    )
    parser.add_argument("--train", type=Path)
    parser.add_argument("--test", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default="build/demo", help="for the pages and model")
    given = parser.parse_args(arguments)
    if bool(given.train) != bool(given.test):
        parser.error("give both TRAIN and TEST, or neither")
    bert = BertNLI(TINY_BERT, max_epochs=1, lr=1e-3, random_state=0, verbose=0)
    if given.train:
        try:
            train, tests = own_data(given.train, given.test)
        except (OSError, ValueError) as error:
            raise SystemExit(str(error)) from None
    else:
        print("In 90% of the generated training pairs, one word gives the label away.")
        train = make_biased_nli(3000, bias_rate=0.85, random_state=0)
        tests = {
            "shortcut present": make_biased_nli(1000, bias_rate=0.85, random_state=1),
            "shortcut gone": make_biased_nli(1000, bias_rate=0, random_state=1),
        }

    print("\n1. Find. BERT trains on four fifths of the pairs, and is searched on the rest.")
    X, X_held, y, y_held = train_test_split(*train, test_size=0.2, random_state=0)
    found = find_shortcuts(bert.fit(X, y), X_held, y_held)
    print(found)
    found.to_html(given.output / "suspects.html")

    print("\n2. Remove.")
    fixed = DebiasSearchCV(bias_for(found), bert, cv=0.2).fit(X, y)
    fixed.to_html(given.output / "report.html")

    scores = {
        name: {test: f"{accuracy(model, *data):.1%}" for test, data in tests.items()}
        for name, model in {"plain": bert, "fixed": fixed}.items()
    }
    print(f"\n3. Check. The accuracy of each model:\n{pd.DataFrame(scores).to_string()}")

    print("\n4. Ship.")
    try:
        fixed.save_pretrained(given.output / "repaired")
    except ValueError as missing_step:
        print(missing_step)
        joblib.dump(fixed, given.output / "repaired.joblib")
    print(f"The repaired model, suspects.html and report.html are in {given.output}.")


if __name__ == "__main__":
    main()

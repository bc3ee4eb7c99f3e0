"""The public API is a promise. public_api.txt may gain lines and keyword arguments, but lose none.

After an addition, rewrite it with ``python -m tests.test_public_api``.
"""

import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = ["", ".datasets", ".exceptions", ".feature_extraction", ".inspection", ".metrics"]
MODULES += [".persistence"]


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return found.replace(parameters=bare, return_annotation=found.empty)


def describe(path, thing):
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, Warning)):
        yield path
        return
    yield f"{path}{signature(thing)}"
    for name, member in inspect.getmembers(thing) if isinstance(thing, type) else ():
        function = member.fget if isinstance(member, property) else member
        ours = getattr(function, "__module__", None) or ""
        if ours.startswith("sklearn_drift") and (name == "__call__" or not name.startswith("_")):
            yield f"{path}.{name}{'' if isinstance(member, property) else signature(member)}"


def public_api():
    for suffix in MODULES:
        module = import_module(f"sklearn_drift{suffix}")
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def test_names_and_signatures_are_as_pinned():
    assert list(public_api()) == PINNED.read_text().splitlines()


def test_every_public_name_is_in_the_manual():
    listed = (Path(__file__).parents[1] / "docs" / "api.rst").read_text().split()
    for suffix in MODULES[:-1]:
        assert set(import_module(f"sklearn_drift{suffix}").__all__) <= set(listed)


def test_nothing_but_a_neural_model_or_a_plot_loads_torch_or_matplotlib():
    program = """
import sys
import sklearn_drift.datasets, sklearn_drift.inspection, sklearn_drift.metrics
from sklearn_drift import ColumnsOnly, OffsetLogisticRegression, ResidualFitClassifier

X, y = [[0], [1]] * 9, [0, 1] * 8 + [1, 0]
ResidualFitClassifier(ColumnsOnly([0]), OffsetLogisticRegression()).fit(X, y)
print(sorted({"torch", "skorch", "transformers", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in public_api()))

"""The public API is a promise.

``public_api.txt`` lists today's; after an addition, rewrite it with
``python -m tests.test_public_api``. Each release's own list is in ``stored/``, and is never
rewritten. A call that no longer works must be in the changelog, under "Changed signatures".
"""

import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

PINNED = Path(__file__).with_name("public_api.txt")
CHANGELOG = Path(__file__).parents[1] / "CHANGELOG.md"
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
    if path.endswith("DriftTrainer"):  # its arguments and methods are those of transformers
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


def parameters(line):
    """Return the positional names in order, and each name's default ("required" for none)."""
    found = ast.parse(f"def f({line.partition('(')[2] or ')'}: pass").body[0].args
    positional = [each.arg for each in found.args]
    names = positional + [each.arg for each in found.kwonlyargs]
    values = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    defaults = [ast.unparse(value) if value else "required" for value in values]
    return positional, dict(zip(names, defaults, strict=True)) | ({"**": ""} if found.kwarg else {})


def broken(released, current):
    """The released lines whose calls would now fail, or mean something else."""
    by_name = {line.partition("(")[0]: line for line in current}

    def kept(line):
        if (now := by_name.get(line.partition("(")[0])) is None:
            return False
        (old_order, old), (new_order, new) = parameters(line), parameters(now)
        newly_required = [name for name in new.keys() - old.keys() if new[name] == "required"]
        in_order = new_order[: len(old_order)] == old_order
        same = all(name in new and old[name] in ("required", new[name]) for name in old)
        return in_order and same and not newly_required

    return [line for line in released if not kept(line)]


@pytest.mark.parametrize(
    "released", sorted(PINNED.parent.glob("stored/*/public_api.txt")), ids=lambda p: p.parent.name
)
def test_every_released_call_still_works_or_has_its_upgrade_step(released):
    lost = broken(released.read_text().splitlines(), public_api())
    assert unlisted(lost, CHANGELOG.read_text(encoding="utf-8")) == []


def unlisted(lines, changelog):
    """The lines whose names no entry under a heading "Changed signatures" opens with."""
    sections = re.findall(r"^### Changed signatures\n(.*?)(?=^#|\Z)", changelog, re.M | re.S)
    listed = re.findall(r"^- `([\w.]+)`", "".join(sections), re.M)
    return [
        line
        for line in lines
        if line.partition("(")[0].removeprefix("sklearn_drift.") not in listed
    ]


def test_only_a_listed_change_is_accepted():
    changelog = "### Added\n- `g`\n### Changed signatures\n- `f`: see `h`.\n## 0.1\n- `h`"
    lines = [f"sklearn_drift.{name}(a)" for name in ("f", "g", "h", "f.fit")]
    assert unlisted(lines, changelog) == lines[1:]


def test_the_changelog_opens_with_this_version():
    first = re.search(r"^## (\S+)", CHANGELOG.read_text(encoding="utf-8"), re.M)
    assert first[1] == import_module("sklearn_drift").__version__


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ("f(a, b=1, d=0, *, c=2, e=0, **more)", False),
        ("f(a=None, b=1, *, c=2, **more)", False),
        ("g(a, b=1, *, c=2, **more)", True),
        ("f(a, b=1, **more)", True),
        ("f(a, b=1, *, c=2)", True),
        ("f(a, b=5, *, c=2, **more)", True),
        ("f(a, *, b=1, c=2, **more)", True),
        ("f(a, d=0, b=1, *, c=2, **more)", True),
        ("f(a, b=1, *, c=2, e, **more)", True),
    ],
)
def test_a_loss_is_told_from_an_addition(now, breaks):
    assert bool(broken(["f(a, b=1, *, c=2, **more)"], [now])) == breaks


def test_every_public_name_is_in_the_manual():
    listed = (Path(__file__).parents[1] / "docs" / "api.rst").read_text().split()
    for suffix in MODULES[:-1]:
        assert set(import_module(f"sklearn_drift{suffix}").__all__) <= set(listed)


@pytest.mark.slow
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

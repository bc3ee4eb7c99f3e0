"""The rules of ARCHITECTURE.md, read off the imports. Late ones count too."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import sklearn_drift

ROOT = Path(sklearn_drift.__file__).parent
PATHS = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def package_of(module):
    return module if PATHS[module].name == "__init__.py" else module.rpartition(".")[0]


def imports_of(module):
    """Yield the module and the name of everything that ``module`` imports."""
    for node in ast.walk(ast.parse(PATHS[module].read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package_of(module))
            for alias in node.names:
                whole = f"{source}.{alias.name}"
                yield (whole, "") if whole in PATHS else (source, alias.name)


OWN = [
    (module, source, name)
    for module in PATHS
    for source, name in imports_of(module)
    if source in PATHS
]


def test_imports_run_one_way():
    def part(module):
        return module if package_of(module) == "sklearn_drift" else package_of(module)

    for unit in (str, part):
        graph = TopologicalSorter()
        for module, source, _ in OWN:
            if unit(module) != unit(source):
                graph.add(unit(module), unit(source))
        assert len(list(graph.static_order())) > 10  # a circle raises CycleError


def test_no_package_reaches_into_anothers_private_names():
    reaching = [
        (module, source, name)
        for module, source, name in OWN
        if package_of(source) != package_of(module)
        and (re.match("_[^_]", name) or package_of(source) not in (source, "sklearn_drift"))
    ]
    assert not reaching


def test_only_neural_imports_the_neural_stack():
    stack = {"torch", "skorch", "transformers", "peft"}
    users = {m for m in PATHS for source, _ in imports_of(m) if source.split(".")[0] in stack}
    assert {module.split(".")[1] for module in users} == {"neural"}


def test_few_places_switch_on_the_kind_of_target():
    """A kind is asked by method or flag. These are the tests of its type or its name."""
    kinds = {"Classes", "Labels", "Options", "Number", "Discrete"}
    names = {"classes", "labels", "options", "number"}

    def is_switch(node):
        is_call = isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "isinstance",
            "issubclass",
        )
        if not (is_call or isinstance(node, ast.Compare)):
            return False
        words = set(re.findall(r"\w+", ast.unparse(node)))
        return bool(
            words & kinds
            or (words & names and words & {"_kind", "kind", "target"} and "'" in ast.unparse(node))
        )

    assert all(
        is_switch(ast.parse(each).body[0].value)
        for each in ["isinstance(t, Labels)", "type(t) is Classes", "m._kind == 'labels'"]
    )
    switches = [
        f"{module}:{node.lineno}"
        for module, path in PATHS.items()
        if "._targets" not in module
        for node in ast.walk(ast.parse(path.read_text()))
        if is_switch(node)
    ]
    assert len(switches) <= 35, switches


def test_the_architecture_page_names_every_package():
    page = (Path(__file__).parents[1] / "ARCHITECTURE.md").read_text(encoding="utf-8")
    packages = {path.parent.relative_to(ROOT).as_posix() for path in PATHS.values()}
    assert not [each for each in packages - {".", "inspection"} if f"`{each}/`" not in page]

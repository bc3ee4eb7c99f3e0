"""The rules of docs/architecture.rst, read off the imports. Late ones count too."""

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


def test_the_architecture_page_names_every_module_under_its_package():
    page = (Path(__file__).parents[1] / "docs" / "architecture.rst").read_text(encoding="utf-8")
    entries = {entry.split("\n")[0].strip("`/"): entry for entry in page.split("\n\n")}
    entries["."] = entries["At the top"]
    files = [path.relative_to(ROOT) for path in PATHS.values() if path.name != "__init__.py"]
    assert not [f for f in files if f"``{f.name}``" not in entries.get(f.parent.as_posix(), "")]

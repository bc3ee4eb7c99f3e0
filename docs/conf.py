import pkgutil
from pathlib import Path

import pandas as pd
from docutils import nodes
from docutils.parsers.rst.directives.tables import CSVTable
from docutils.statemachine import StringList

import sklearn_drift

project = "sklearn_drift"
copyright = "2026, the sklearn_drift developers"
release = sklearn_drift.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates", "examples"]
templates_path = ["_templates"]

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "auto_examples",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "sklearn_drift"
html_static_path = ["_static"]
html_css_files = ["results.css"]
html_show_sourcelink = False
html_sidebars: dict[str, list[str]] = {
    page: [] for page in ("quickstart", "concepts", "reproducing", "results")
}
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}


class SavedTable(CSVTable):
    """A CSV file of ``benchmarks/results``, or part of one.

    ``:rows:`` is a pandas query on the cells as strings, and ``:columns:`` lists names between
    semicolons.
    """

    required_arguments = 1
    option_spec = dict.fromkeys(("rows", "columns"), str)

    def run(self):
        path = Path(__file__).parents[1] / "benchmarks" / "results" / self.arguments.pop()
        self.state.document.settings.env.note_dependency(str(path))
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        if "rows" in self.options:
            table = table.query(self.options["rows"])
        if "columns" in self.options:
            table = table[self.options["columns"].split("; ")]
        self.content = StringList(table.to_csv(index=False).splitlines(), str(path))
        self.options = {"header-rows": 1, "class": ["figures"]}
        return super().run()


def link_to_scikit_learn(app, env, node, text):
    """Link scikit-learn's classes and functions. intersphinx would need the network to build."""
    name = node["reftarget"]
    if not name.startswith("sklearn.") or node["reftype"] not in ("class", "func"):
        return None
    pkgutil.resolve_name(name)  # fails the build if there is no such name
    address = f"https://scikit-learn.org/stable/modules/generated/{name}.html"
    return nodes.reference("", "", text, internal=False, refuri=address)


def setup(app):
    app.add_directive("saved-table", SavedTable)
    app.connect("missing-reference", link_to_scikit_learn)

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
    page: [] for page in ("results", "performance", "benchmarks", "architecture")
}

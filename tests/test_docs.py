"""The README's code, the manual's length, and the index of the benchmarks."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest

import sklearn_drift
from benchmarks.__main__ import INDEX, main

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.rst"))
MARKDOWN = [*ROOT.glob("*.md"), *ROOT.glob("benchmarks/**/README.md")]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_the_manual_has_at_most_20000_words():
    assert 10_000 < sum(len(read(page).split()) for page in PAGES) <= 20_000


@pytest.mark.slow
def test_the_readmes_code_runs(tmp_path, monkeypatch, toy_bert):
    four_lines, drift, set_up = re.findall(r"```python\n(.*?)```", read("README.md"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(set_up + four_lines, names)
    assert names["fixed"].best_remedy_ != "none"
    assert (tmp_path / "report.html").exists()
    assert (tmp_path / "repaired" / "model.safetensors").exists()

    # The default model, BERT-base, would take hours.
    small = partial(sklearn_drift.BertNLI, toy_bert, max_epochs=1)
    monkeypatch.setattr(sklearn_drift, "BertNLI", small)
    names |= {"X": names["X"][:90], "y": names["y"][:90]}
    exec(drift, names)
    assert len(names["clf"].predict(names["X"])) == 90


def test_the_markdown_pages_link_to_files_that_exist():
    links = [
        (page, target)
        for page in MARKDOWN
        if ".cache" not in page.parts
        for target in re.findall(r"(?<!!)\[[^\]]*\]\(([^)#:]+)[)#]", read(page))
    ]
    assert len(links) > 100
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []


def test_the_index_lists_every_experiment_and_each_has_its_page():
    modules = ROOT.glob("benchmarks/experiments/*.py")
    assert set(INDEX) == {path.stem for path in modules if "\ndef plan(" in read(path)}
    for name in INDEX:
        assert f"python -m benchmarks {name}" in read(f"benchmarks/results/{name}/README.md")


def test_the_help_prints_the_index(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    for name, what in INDEX.items():
        assert [name, what.replace("`", "")] in lines


def test_each_command_that_reproduces_the_paper_selects_saved_runs(monkeypatch):
    selected = []
    monkeypatch.setattr("benchmarks.__main__.complete", lambda *given: selected.append(given[1:]))
    monkeypatch.setattr("benchmarks.__main__.report", lambda *given: "")
    commands = re.findall(r"python -m benchmarks (.+)", read("docs/reproducing.rst"))
    for command in commands:
        main(shlex.split(command))
    assert len(selected) == len(commands) >= 4
    assert all(cells and (study.folder / "runs").is_dir() for study, cells in selected)

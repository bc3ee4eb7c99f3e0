import gc
import json
import re
import shutil
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import demo
from benchmarks.__main__ import NAMES, main
from benchmarks.common.runs import Study, percent_table, saved_runs
from benchmarks.common.threshold import MovedThreshold
from benchmarks.experiments import hans, real
from benchmarks.experiments.real_tasks import AtFalsePositiveRate
from benchmarks.experiments.search_tasks import REAL
from sklearn_drift.datasets import make_biased_nli
from tests.toys import VECTORS

# Smoke runs are too small to learn from, and the peers have warnings of their own.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
RESULTS = Path(__file__).parents[2] / "benchmarks" / "results"


def not_finite(figures):
    """The names of the figures that are missing, NaN or infinite. Only precision is a text."""
    numbers = {name: value for name, value in figures.items() if name != "precision"}
    return [name for name, value in numbers.items() if not np.isfinite(np.float64(value)).all()]


def assert_that_ctrl_c_still_works():
    gc.collect()  # OpenVINO changes the signal stack as it is freed
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("name", NAMES)
def test_smoke_saves_every_run_and_a_rerun_skips_them(name, tmp_path, capsys, monkeypatch):
    if name == "prediction" and version("transformers").startswith("5.5."):
        pytest.skip("its own BERT cannot be traced, which the peer's export needs")
    monkeypatch.setattr("sklearn_drift.inspection.comparing._intervals.N_RESAMPLES", 6)
    arguments = [name, "--preset", "smoke", "--output", str(tmp_path)]
    main(arguments)
    folder = tmp_path / name / "smoke"
    saved = {path: path.read_text() for path in folder.glob("runs/*.json")}
    plan = import_module(f"benchmarks.experiments.{name}").plan(Study("smoke", None, folder))
    assert len(saved) == len(plan) == capsys.readouterr().out.count("running")
    for record in map(json.loads, saved.values()):
        assert record["cell"] in plan
        assert record["figures"]
        assert not_finite(record["figures"]) == []
        assert record["versions"]["torch"]
        assert record["hardware"]["cores"]
    assert len(pd.read_csv(folder / "table.csv"))
    if name == "prediction":  # the peer runs the same model, on the same rows in their order
        assert record["figures"]["onnxruntime fp32: agreement"] == 1
        assert record["figures"]["openvino fp32: agreement"] == 1
        assert "openvino_telemetry" not in sys.modules
        assert_that_ctrl_c_still_works()
    for table in folder.glob("*.csv"):
        assert not re.search(r"\b(nan|inf)\b", table.read_text()), table.name

    monkeypatch.setattr("benchmarks.__main__.report", lambda *given: "")  # it was made above
    main(arguments)
    assert "running" not in capsys.readouterr().out
    assert {path: path.read_text() for path in saved} == saved


@pytest.mark.parametrize("value", [np.nan, np.float32("nan"), np.inf, None])
def test_smoke_fails_on_a_figure_that_is_no_number(value, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(
        "benchmarks.experiments.precision.run", lambda study, **cell: {"a": 0.5, "b": value}
    )
    monkeypatch.setattr("benchmarks.__main__.report", lambda *given: "")
    with pytest.raises(AssertionError, match=r"\['b'\]"):
        test_smoke_saves_every_run_and_a_rerun_skips_them(
            "precision", tmp_path, capsys, monkeypatch
        )


@pytest.mark.parametrize(
    "folder",
    [*sorted(RESULTS.glob("*/cpu")), RESULTS / "speed" / "cpu-bf16"],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_each_committed_table_follows_from_the_committed_runs(folder, tmp_path):
    copied = tmp_path / folder.relative_to(RESULTS)
    shutil.copytree(folder / "runs", copied / "runs")
    bf16 = ["--bf16"] * folder.name.endswith("bf16")
    main([folder.parent.name, "--output", str(tmp_path), "--report", *bf16])
    remade, committed = (
        {path.name: path.read_text() for path in each.glob("*.csv")} for each in (copied, folder)
    )
    assert remade == committed


@pytest.mark.parametrize(("name", "figure"), [("hans", "HANS, sum"), ("stress", "antonym")])
def test_runs_that_were_saved_in_format_1_still_make_their_tables(name, figure, tmp_path):
    shutil.copytree(RESULTS.parents[1] / "tests/stored/v1/results", tmp_path, dirs_exist_ok=True)
    main([name, "--output", str(tmp_path), "--report"])
    saved = [json.loads(path.read_text()) for path in tmp_path.glob(f"{name}/cpu/runs/*.json")]
    shown = pd.read_csv(tmp_path / name / "cpu" / "table_in_full.csv")[figure]
    assert sorted(shown) == sorted(round(100 * run["figures"][figure], 1) for run in saved)


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_runs_are_the_whole_cpu_grid(name):
    bf16 = name == "speed"  # its runs without bf16 are from another CPU, and leave out choices
    folder = RESULTS / name / ("cpu-bf16" if bf16 else "cpu")
    study = Study("cpu", None, folder, bf16=bf16)
    saved = [json.loads(path.read_text())["cell"] for path in folder.glob("runs/*.json")]
    plan = import_module(f"benchmarks.experiments.{name}").plan(study)
    assert sorted(map(str, saved)) == sorted(map(str, plan))


def test_the_paper_preset_runs_with_its_own_models(tmp_path):
    X, y = make_biased_nli(30, random_state=0)
    for name in ("snli_1.0_train", "snli_1.0_dev", "snli_1.0_test", "snli_1.0_test_hard"):
        X.assign(label=y).to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    lines = (f"{word} {' '.join(map(str, vector))}\n" for word, vector in VECTORS.items())
    (tmp_path / "glove.840B.300d.txt").write_text("".join(lines))
    cell = ["main=da", "method=drift", "bias=handcrafted", "seed=0"]
    folders = ["--data", str(tmp_path), "--output", str(tmp_path / "out")]
    main(["snli", "--preset", "paper", *folders, "--only", *cell])
    (saved,) = tmp_path.glob("out/snli/paper/runs/*.json")
    settings = json.loads(saved.read_text())["settings"]
    assert (settings["cv"], settings["keep_prior"]) == (None, False)
    assert (settings["main__hidden_size"], settings["main__lr"]) == (300, 1e-4)
    assert settings["main__max_epochs"] == settings["bias__estimator__max_epochs"] == 40


def test_the_table_gives_the_mean_and_the_spread_over_seeds():
    cells = pd.MultiIndex.from_tuples([("a", 0), ("a", 1), ("a", 2), ("b", 0)], names=["m", "seed"])
    table = percent_table(pd.DataFrame({"accuracy": [0.5, 0.6, 0.7, 0.25]}, index=cells))
    assert table.to_numpy().tolist() == [["60.0 ± 10.0", 3], ["25.0", 1]]


def test_missing_data_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"snli_train\.jsonl\.gz or snli_1\.0_train\.jsonl"):
        main(["bias", "--data", str(tmp_path), "--output", str(tmp_path)])


def test_the_demo_runs_on_the_users_own_files(tmp_path, capsys):
    X, y = make_biased_nli(60, random_state=0)
    train, other = str(tmp_path / "train.csv"), str(tmp_path / "numbered.csv")
    X.assign(label=y).to_csv(train)
    X.assign(label=1).to_csv(other)
    demo.main(["--train", train, "--test", train, "--output", str(tmp_path / "out")])
    header, row = capsys.readouterr().out.partition("3. Check")[2].splitlines()[1:3]
    assert header.split() == ["plain", "fixed"]
    assert row.startswith(train)
    assert {path.stem for path in tmp_path.glob("out/*")} == {"suspects", "report", "repaired"}
    with pytest.raises(SystemExit, match=r"numbered\.csv has the labels \[1\]"):
        demo.main(["--train", train, "--test", other])


def test_the_readmes_figures_are_those_of_the_saved_runs():
    readme = (RESULTS.parents[1] / "README.md").read_text(encoding="utf-8")
    prose = " ".join(readme.split())
    arrow = "\N{RIGHTWARDS ARROW}"
    rows = real.headlines(saved_runs(real, Study("cpu", None, RESULTS / "real" / "cpu")))
    assert readme.count(arrow) == 2 * len(rows) + 8
    xrays = pd.read_csv(RESULTS / "xrays/cpu/table.csv", index_col=["encoder", "method"])
    for figure in ("worst group", "as in training"):
        plain, debiased = (xrays.loc["dinov2", m][figure].split()[0] for m in ("plain", "drift"))
        assert f"{figure} {plain} {arrow} {debiased}" in readme
    for name, row in rows.iterrows():
        (line,) = (line for line in readme.splitlines() if line.startswith(f"| {name}"))
        _, _, method, *cells, _ = map(str.strip, line.split("|"))
        assert method == row["method"]
        for role, cell in zip(("gain", "cost"), cells, strict=True):
            plain, debiased = row[f"{role}: plain"], row[f"{role}: debiased"]
            assert cell.endswith(f" {plain:.1f} {arrow} {debiased:.1f}")

    runs = 100 * saved_runs(hans, Study("cpu", None, RESULTS / "hans" / "cpu")).sort_index()
    before, after = (
        runs.loc["cross-encoder", *cell, 0] for cell in (("as-is", "none"), ("subtract", "overlap"))
    )
    for figure in ("HANS, argmax", "MultiNLI dev"):
        assert f"{before[figure]:.1f} {arrow} {after[figure]:.1f}" in prose
    assert f"reaches {after['moved threshold']:.1f}" in prose
    base = pd.read_csv(RESULTS / "base_size/cpu/table.csv", index_col=["method", "main"])
    for figure, model in product(("ordinary", "challenge"), ("bert", "roberta")):
        assert f"{base[figure]['plain', model]} {arrow} {base[figure]['drift', model]}" in prose
    assert "reaches {bert} and {roberta}".format(**base["moved threshold"]["drift"]) in prose
    ranks = pd.read_csv(RESULTS / "suspects/cpu/table.csv")["rank"].str.split(", ")
    assert (len(ranks), ranks.explode().astype(int).max()) == (6, 4)
    assert "first four suspects on each of six data sets" in prose


def test_the_readmes_regret_is_that_of_the_saved_runs():
    readme = " ".join((RESULTS.parents[1] / "README.md").read_text(encoding="utf-8").split())
    regret = pd.read_csv(RESULTS / "search/cpu/table.csv", index_col="task")["the search"]
    n_sets = len(REAL) - 1  # Stormfront has two main models
    assert f"within {regret[list(REAL)].max()} points" in readme
    assert f"each of {n_sets} real" in readme


def test_a_moved_threshold_loses_no_more_than_it_is_allowed_and_moves_as_far_as_that():
    class Plain:
        classes_ = np.array(["entailment", "neutral"])

        def predict_proba(self, X):
            return np.c_[X, 1 - X]

    X = np.array([0.2, 0.6, 0.7, 0.8, 0.9])
    y = Plain.classes_[[1, 0, 1, 0, 0]]
    entailed = [
        np.sum(MovedThreshold(Plain(), X, y, accuracy).predict(X) == "entailment")
        for accuracy in (1, 0.8, 0.6)
    ]
    assert entailed == [4, 2, 1]


def test_false_positives_are_compared_at_an_equal_overall_rate():
    class Risks:
        def predict_proba(self, X):
            return np.c_[1 - X["risk"], X["risk"]]

    X = pd.DataFrame({"risk": np.arange(20) / 100, "marked": np.arange(20) >= 15})
    score = {
        measure: AtFalsePositiveRate(0.1, measure, "marked")(Risks(), X, np.zeros(20))
        for measure in ("gap", "rate")
    }
    assert score == pytest.approx({"gap": -2 / 5, "rate": -0.1})


def test_the_readmes_speeds_are_those_of_the_saved_runs():
    readme = " ".join((RESULTS.parents[1] / "README.md").read_text(encoding="utf-8").split())
    fits = pd.read_csv(RESULTS / "speed/cpu-bf16/table.csv", index_col="model")
    ratios = fits.query("contender == 'trainer-grouped-bf16'")["fit / ours"]
    assert f"a reward model {ratios.pop('minilm-choices'):.1f} times" in readme
    assert f"train {ratios.min():.1f} to {ratios.max():.1f} times as fast" in readme
    rows = pd.read_csv(RESULTS / "prediction/cpu/table.csv", index_col=["contender", "precision"])
    rows = rows.sort_index()
    for precision, peers in {
        "fp32": ["ONNX Runtime", "OpenVINO"],
        "bf16": ["OpenVINO"],
        "int8": ["ONNX Runtime"],
    }.items():
        names = [(peer.lower().replace(" ", ""), precision) for peer in peers]
        medians = rows.loc[names, "ours / it"].str.split().str[0]
        ratios = f"{medians.min()} to {medians.max()}"
        assert f"{ratios} times as fast as {' and '.join(peers)} in {precision}" in readme
    assert f"at least {rows.loc['ours', 'int8']['as in fp32'].min()}%" in readme


def test_speed_runs_with_no_precision_or_no_fit_still_make_their_tables(tmp_path):
    runs = shutil.copytree(RESULTS / "speed/cpu/runs", tmp_path / "speed/cpu/runs")
    for path in runs.iterdir():
        record = json.loads(path.read_text())
        del record["figures"]["precision"]
        path.write_text(json.dumps(record))
    record["cell"]["contender"] = "cross-encoder"
    record["figures"] = {"predict": 7.5, "predict_share": 0.4}
    rates = [json.loads(path.read_text())["figures"]["machine_gflops"] for path in runs.iterdir()]
    record["figures"]["machine_gflops"] = np.median(rates)
    (runs / "only-predicts.json").write_text(json.dumps(record))
    main(["speed", "--output", str(tmp_path), "--report"])
    expected = pd.read_csv(RESULTS / "speed/cpu/table.csv").drop(columns="precision")
    pd.testing.assert_frame_equal(pd.read_csv(runs.parent / "table.csv"), expected)
    in_full = pd.read_csv(runs.parent / "table_in_full.csv", index_col="contender")
    assert in_full.loc["cross-encoder", "predict (s)"] == 7.5

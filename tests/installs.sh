#!/usr/bin/env bash
# Install the last commit from a wheel, an sdist and a git URL, with no extras, and run the main job
# outside the checkout. `make test-installs` runs this.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$root" source
"${PYTHON:-python3}" -m venv venv
pip="venv/bin/python -m pip --quiet"
$pip install build
venv/bin/python -m build --outdir dist source >/dev/null
rm -rf source

for package in dist/*.whl dist/*.tar.gz "git+file://$root"; do
    $pip install --constraint "$root/constraints.txt" "$package"
    venv/bin/python - <<'PYTHON'
from importlib.resources import files
from pathlib import Path

from sklearn_drift import BertNLI, HypothesisOnly, ImageClassifier, ResidualFitClassifier
from sklearn_drift.datasets import load_nli, make_biased_nli
from sklearn_drift.inspection import BiasDisplay

assert files("sklearn_drift").joinpath("py.typed").is_file()
X, y = make_biased_nli(200, random_state=0)
main = BertNLI("google/bert_uncased_L-2_H-128_A-2", verbose=0)
clf = ResidualFitClassifier(bias=HypothesisOnly(), main=main).fit(X, y)
assert clf.predict_proba(X).shape == (200, 3)

Path("pairs.xlsx").touch()
needs = {"plot": lambda: BiasDisplay.from_estimator(clf, X, y), "excel": lambda: load_nli("pairs.xlsx")}
needs["lora"] = lambda: main.set_params(lora=2).fit(X, y)
needs["images"] = lambda: ImageClassifier().fit([b"one", b"two"], [0, 1])
for extra, use in needs.items():
    try:
        use()
    except ImportError as error:
        assert extra in str(error), error
    else:
        raise AssertionError(f"{extra} was not needed")
PYTHON
    $pip uninstall --yes sklearn-drift
    echo "ok: $package"
done

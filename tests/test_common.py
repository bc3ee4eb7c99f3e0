"""Every estimator, through scikit-learn's own checks."""

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import sklearn_drift as sd
from sklearn_drift import feature_extraction
from tests.toys import VECTORS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")


# One algorithm keeps the five folds of the default. For the others, two run the same code sooner.
ON_NUMBERS = [
    sd.OffsetLogisticRegression(),
    sd.ResidualFitClassifier(LogisticRegression(C=1e-3), sd.OffsetLogisticRegression()),
    sd.ResidualFitClassifier(
        LogisticRegression(), sd.OffsetLogisticRegression(), bias_weight=1, cv=2
    ),
    sd.RemoveBiasedClassifier(
        LogisticRegression(C=1e-3), LogisticRegression(), threshold=0.999, cv=2
    ),
    sd.ReweightClassifier(LogisticRegression(C=1e-3), LogisticRegression(), cv=2),
    sd.ConfidenceRegularizedClassifier(LogisticRegression(C=1e-3), LogisticRegression(), cv=2),
    sd.SubtractBiasClassifier(LogisticRegression(C=1e-3), LogisticRegression(), cv=None),
    sd.ReweightClassifier(
        LogisticRegression(C=1e-3), LogisticRegression(), weighting="inverse", cv=2
    ),
    sd.ReweightRegressor(LogisticRegression(C=1e-3), Ridge(), cv=None),
    sd.JustTrainTwiceClassifier(main=LogisticRegression(), upweight=1.5),
    sd.BiasOffsets(LogisticRegression(), cv=None),
    sd.BiasModel(StandardScaler()),
    sd.ColumnsOnly([0]),
    sd.WeakLearner(LogisticRegression(), random_state=0),
    sd.BiasProduct([("a", LogisticRegression()), ("b", LogisticRegression(C=0.1))]),
    feature_extraction.ColumnsExtractor([0]),
    sd.ShortcutEraser(sd.ColumnsOnly([0])),
    sd.DebiasSearchCV(
        DummyClassifier(), LogisticRegression(), remedies=["none"], cv=0.5, verbose=0
    ),
]
ON_TEXT = [
    sd.ResidualFitClassifier(),
    sd.LearnedMixinClassifier(),
    sd.GroupDROClassifier(),
    sd.InvariantClassifier("countries", sd.BertNLI()),
    sd.JustTrainTwiceClassifier(),
    sd.LastLayerClassifier("a/checkpoint"),
    sd.ReweightRegressor(),
    sd.BertNLI(),
    sd.BertChoice(),
    sd.ImageClassifier(),
    sd.DecomposableAttention(),
    sd.ESIM(VECTORS),
    sd.HypothesisOnly(),
    sd.CBOW(),
    sd.Handcrafted(),
    sd.WordOverlap(),
    sd.LinearChoice(),
    sd.OptionStyle(),
    sd.TermsOnly(["not"]),
    sd.BiasedFeatureExtractor(),
    sd.HypothesisExtractor(),
    feature_extraction.CBOWExtractor(),
    feature_extraction.HandcraftedExtractor(),
    feature_extraction.OverlapExtractor(),
    feature_extraction.TermsExtractor(["not"]),
]

UNWEIGHTED_EXTRACTOR = "the extractor's scaling is fitted without the weights"
ONE_COLUMN = "a 1-D X is one column, as a Series of sites is"
CANNOT_APPLY = {
    sd.BiasModel: {"check_sample_weight_equivalence_on_dense_data": UNWEIGHTED_EXTRACTOR},
    sd.ColumnsOnly: {
        "check_sample_weight_equivalence_on_dense_data": UNWEIGHTED_EXTRACTOR,
        "check_sample_weight_equivalence_on_sparse_data": UNWEIGHTED_EXTRACTOR,
        "check_fit1d": ONE_COLUMN,
        "check_fit2d_predict1d": ONE_COLUMN,
        "check_estimators_empty_data_messages": "the error names the column that is absent",
    },
    feature_extraction.ColumnsExtractor: {
        "check_fit1d": ONE_COLUMN,
        "check_fit2d_predict1d": ONE_COLUMN,
        "check_estimators_empty_data_messages": "no rows give no features, not an error",
        "check_complex_data": "any value that is not a real number is a category",
    },
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    ON_NUMBERS, expected_failed_checks=lambda model: CANNOT_APPLY.get(type(model), {})
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


# The other checks fit on numbers. Each text model's own tests do the same on text.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
@pytest.mark.parametrize("estimator", ON_TEXT, ids=lambda model: type(model).__name__)
def test_scikit_learns_checks_that_need_no_numbers(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_every_estimator_is_checked():
    checked = {type(model).__name__ for model in ON_NUMBERS + ON_TEXT}
    assert checked == {*sd.__all__, *feature_extraction.__all__} - {"DriftTrainer", "Probe"}

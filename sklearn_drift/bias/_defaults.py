"""The default linear classifier, and the default way to turn texts into numbers for it."""

from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from .._text import straighten_apostrophes, token_pattern

LOGISTIC_CODE = 'LogisticRegression(solver="newton-cg")'

# A blank text is one empty token, so that the vocabulary is never empty.
_BLANK_TEXT = r"\A(?=\s*\Z)"


def logistic_regression() -> LogisticRegression:
    return LogisticRegression(solver="newton-cg")


def tfidf() -> TfidfVectorizer:
    return TfidfVectorizer(
        token_pattern=f"{token_pattern(by_letter=True).pattern}|{_BLANK_TEXT}",
        strip_accents=straighten_apostrophes,
        ngram_range=(1, 2),
        # The solver keeps some 25 copies of the coefficients.
        max_features=200_000,
    )


def behind_tfidf(classifier: Any) -> Pipeline:
    return Pipeline([("tfidf", tfidf()), ("classifier", classifier)])

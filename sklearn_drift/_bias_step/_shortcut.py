"""What a bias model names: its terms, its columns, and whatever else it reads."""

from dataclasses import dataclass, field
from typing import Any

from .._inner import Adapter
from .._tables import column_list
from .._text import distinct_terms
from ..bias import BiasProduct
from ..feature_extraction import ColumnsExtractor, TermsExtractor
from ._sources import check_bias, is_precomputed

# Where terms are: ("table", a column), ("pairs", a side), or in any of the row's own texts.
Place = tuple[str, Any]
ANYWHERE: Place = ("texts", None)
_READS = {
    "HypothesisOnly": "the hypothesis alone",
    "WordOverlap": "the overlap of words",
    "OptionStyle": "the style of the options",
}


@dataclass
class Shortcut:
    terms: dict[Place, list[str]] = field(default_factory=dict)
    columns: list[Any] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the names of what cannot be erased

    @classmethod
    def of(cls, bias: Any) -> "Shortcut":
        found = cls()
        found._add(bias)
        return cls(found.terms, *(list(dict.fromkeys(e)) for e in (found.columns, found.others)))

    @property
    def is_erasable(self) -> bool:
        """Whether any of it is."""
        return bool(self.terms or self.columns)

    @property
    def all_terms(self) -> list[str]:
        return list(dict.fromkeys(term for each in self.terms.values() for term in each))

    def named(self) -> dict[str, list[Any]]:
        """For a page, as plain values."""
        return {"terms": self.all_terms, "columns": self.columns, "others": self.others}

    def _add(self, bias: Any) -> None:
        if is_precomputed(bias):
            self.others.append("probabilities that were computed elsewhere")
            return
        model = Adapter.of(check_bias(bias)).thawed
        if isinstance(model, BiasProduct):
            for _, each in model.biases:
                self._add(each)
            return
        make = getattr(model, "_make_extractor", None)
        extractor: Any = make() if make else getattr(model, "extractor", None)
        if isinstance(extractor, TermsExtractor):
            self.terms.setdefault(ANYWHERE, []).extend(distinct_terms(extractor.terms))
        elif isinstance(extractor, ColumnsExtractor):
            self.columns += column_list(extractor.columns)
        elif hasattr(extractor, "_conditions"):  # the suspects of a search
            for condition in extractor._conditions():
                self._add_condition(condition)
        else:
            name = type(model).__name__
            self.others.append(_READS.get(name, f"what {name} reads"))

    def _add_condition(self, condition: Any) -> None:
        if condition.terms:
            place = ANYWHERE if condition.form == "texts" else (condition.form, condition.column)
            self.terms.setdefault(place, []).extend(condition.terms)
        elif condition.measure == "value":
            self.columns.append(condition.column)
        elif condition.measure == "cluster":
            self.others.append(f"{condition.cues[0]} of the {condition.where}")
        else:
            self.others.append(f"the {condition.measure} of the {condition.where}")

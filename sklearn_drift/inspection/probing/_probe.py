"""Terms that should be interchangeable, and the reading of the ``probes`` argument."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from ..._base import PublicPickleMixin
from ..._text import distinct_terms
from ._built_in import BUILT_IN

SLOT = "{}"
_TERMS_IN_A_NAME = 3


@dataclass(frozen=True, repr=False)
class Probe(PublicPickleMixin):
    """Terms that should be interchangeable, for probing a model or making it invariant.

    See :doc:`/probes`.

    Parameters
    ----------
    terms : collection of str
        Two or more words or phrases, as in :class:`TermsOnly`. One that a row holds is swapped in
        place, in all of the row's texts at once.
    templates : collection of str, default=()
        Neutral sentences with ``{}`` for the term. One is added to a row that holds no term.
    held_out : collection of str, default=()
        Further terms of the same kind. The repair of a pretrained model never trains on them, and
        reports their spread, which shows whether it carries over to terms that nobody listed.

    Examples
    --------
    >>> from sklearn_drift import Probe
    >>> Probe(["Oslo", "Lagos", "Lima"], ["We met in {}."])
    Probe(['Oslo', 'Lagos', 'Lima'], ['We met in {}.'])
    >>> Probe.built_in("countries").templates[0]
    'It is set in {}.'
    """

    terms: Collection[str]
    templates: Collection[str] = ()
    _: KW_ONLY
    held_out: Collection[str] = ()

    def __post_init__(self) -> None:
        terms = distinct_terms(self.terms)
        held_out = distinct_terms(self.held_out) if len(self.held_out) else []
        if len(terms) < 2 or len(held_out) == 1:
            raise ValueError("terms, and held_out if it is given, must each hold two or more.")
        if len(distinct_terms(terms + held_out)) < len(terms + held_out):
            raise ValueError("held_out repeats one of the terms. List each in one of the two.")
        given = self.templates
        templates = [given] if isinstance(given, str) else list(given)
        for template in templates:
            if not isinstance(template, str) or SLOT not in template:
                raise ValueError(
                    f'A template is a text with {SLOT} for the term, such as "It is set in '
                    f'{SLOT}.", and {template!r} is not.'
                )
        in_order = sorted(templates) if isinstance(given, set | frozenset) else templates
        vars(self).update(terms=tuple(terms), templates=tuple(in_order), held_out=tuple(held_out))

    @classmethod
    def built_in(cls, name: str) -> Self:
        """Return "countries", "names" or "religions". They are small, English and model-written."""
        if name not in BUILT_IN:
            raise ValueError(
                f"The built-in probes are {list(BUILT_IN)}, and {name!r} is not one. For your own "
                'terms, pass Probe(["a term", "another"]).'
            )
        return cls(**BUILT_IN[name])

    def __repr__(self) -> str:
        templates = f", {list(self.templates)}" * bool(self.templates)
        held_out = f", held_out={list(self.held_out)}" * bool(self.held_out)
        return f"Probe({list(self.terms)}{templates}{held_out})"


def named_probes(probes: Any) -> dict[str, Probe]:
    """Outside a dict, a user's probe is named after its first terms."""
    probes = list(BUILT_IN) if probes is None else probes
    if isinstance(probes, Mapping):
        named = {name: _as_probe(each) for name, each in probes.items()}
    else:
        listed = probes if isinstance(probes, list | tuple) else [probes]
        named = {_name(each): _as_probe(each) for each in listed}
        if len(named) < len(listed):
            raise ValueError("Two probes would get the same name. Name them in a dict.")
    if not named:
        raise ValueError("probes is empty. Give at least one, or None for all that are built in.")
    return named


def _as_probe(probe: Any) -> Probe:
    if not isinstance(probe, str | Probe):
        raise ValueError(
            "probes must be a built-in name, a Probe, or a list or dict of them, and "
            f"{probe!r:.60} is none of these."
        )
    return Probe.built_in(probe) if isinstance(probe, str) else probe


def _name(probe: Any) -> str:
    if isinstance(probe, str):
        return probe
    terms = list(_as_probe(probe).terms)
    return ", ".join(terms[:_TERMS_IN_A_NAME] + ["..."] * (len(terms) > _TERMS_IN_A_NAME))

"""Fine-tune a transformer to choose among options: a reward model, or a cross-encoder."""

from typing import Any

import numpy as np

from ..._targets import Discrete, Options
from ._choice_module import ChoiceModule, as_choice_rows
from ._estimator import Head
from ._heads import head_labels, match_labels
from ._text_estimator import TextTransformer

# With this problem_type, transformers' pipeline returns the score itself and not its sigmoid.
_HEAD = Head(np.array(["score"]), "regression")
# The label tells an export that reads chats from one that only inherited a chat template.
_CHAT_HEAD = Head(np.array(["reward"]), "regression")


class BertChoice(TextTransformer):
    """A pretrained transformer that scores each (prompt, option), under a softmax over the row.

    Each row of ``X`` has ``options``, a list of texts, and may have a ``prompt``; ``y`` is the
    index of the right option. With two options, the loss is a reward model's Bradley-Terry loss.
    See :doc:`/choices`.

    The parameters that are not listed here, and the attributes, are those of :class:`BertNLI`.

    Parameters
    ----------
    model : str or path, default="google-bert/bert-base-uncased"
        A Hub name or a folder. A trained head with one output, as a reward model or a
        cross-encoder has, is kept, and so is its use of a chat template.
    batch_size : int, default=32
        In training, rows in a batch, each with all of its options. In prediction, see
        :class:`BertNLI`, with an option for a row.
    max_length : int, default=128
        The tokens of a prompt and one option together. The longer of the two is cut first, so an
        option can always keep half. A chat is cut as one text. A warning counts the rows in which
        several options were cut to the same length.
    label_map : dict, default=None
        ``{"score": its_label}`` keeps one output of a trained head that has several.
    loss : callable, default=None
        As in :class:`BertNLI`. The logits are ``-inf`` past a row's last option.

    Examples
    --------
    >>> from sklearn_drift import BertChoice
    >>> X = [{"prompt": "2 + 2?", "options": ["4", "5"]}, {"prompt": "3?", "options": ["1", "3"]}]
    >>> clf = BertChoice("google/bert_uncased_L-2_H-128_A-2", verbose=0).fit(X, [0, 1])
    >>> clf.decision_function([{"prompt": "1 + 1?", "options": ["1", "2", "3"]}]).shape
    (1, 3)
    """

    _kinds = (Options,)
    _module_class = ChoiceModule

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each option's score, and ``-inf`` past a row's last option."""
        return self._outputs(X, hidden=False).astype(float)

    def _read(self, X: Any) -> np.ndarray:
        return as_choice_rows(X)

    def _read_form(self, X: Any, n_columns: int, demand: str) -> np.ndarray:
        rows = as_choice_rows(X)
        if len(rows) and rows.shape[1] < n_columns:
            raise ValueError(f'{demand} rows with a "prompt", and these have none. Add it.')
        if rows.shape[1] > n_columns:
            raise ValueError(f'{demand} rows with no "prompt", and these have one. Drop it.')
        return rows

    def _target_of(self, config: Any) -> Discrete:
        return Options(np.arange(2))

    def _head(self, target: Discrete, reads_chats: bool) -> Head:
        return _CHAT_HEAD if reads_chats else _HEAD

    def _kept_outputs(self, config: Any, target: Discrete) -> list[int] | None:
        if self.label_map is not None:
            return match_labels(config, _HEAD.labels, self.label_map)
        return [0] if config.num_labels == 1 else None

    def _mismatch(self, config: Any, target: Discrete) -> str:
        return (
            f"The trained head of {self.model} has the outputs {head_labels(config)}, and an "
            'option needs one score. To keep one output, pass label_map={"score": its_label}.'
        )

    def _reads_chats(self, config: Any, tokenizer: Any) -> bool:
        head = head_labels(config), config.problem_type
        return bool(tokenizer.chat_template) and head != (_HEAD.labels.tolist(), _HEAD.problem_type)

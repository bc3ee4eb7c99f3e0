"""A BERT-base with random weights, and rows of MultiNLI's lengths, for timing with no download."""

from pathlib import Path

import numpy as np
import transformers

from .speed_contenders import Pairs

_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_WORDS = [f"w{number}" for number in range(30_522 - len(_SPECIAL_TOKENS))]


def write_bert_base(folder: Path) -> str:
    if not (folder / "tokenizer.json").exists():
        transformers.set_seed(0)
        transformers.BertModel(transformers.BertConfig()).save_pretrained(folder)
        vocabulary = {token: number for number, token in enumerate(_SPECIAL_TOKENS + _WORDS)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)


def generated_pairs(n_rows: int, seed: int) -> tuple[Pairs, np.ndarray]:
    """Words follow Zipf's law. The labels are random."""
    rng = np.random.default_rng(seed)

    def text(median_length: int, spread: float, longest: int) -> str:
        length = np.clip(round(rng.lognormal(np.log(median_length), spread)), 1, longest)
        ranks = len(_WORDS) ** rng.random(length)
        return " ".join(_WORDS[rank - 1] for rank in ranks.astype(int))

    pairs = [(text(22, 0.6, 90), text(12, 0.4, 35)) for _ in range(n_rows)]
    return pairs, rng.integers(3, size=n_rows)

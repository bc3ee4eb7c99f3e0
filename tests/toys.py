"""Tiny models and data that many tests share."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import sklearn_drift

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
WORDS = ["the", "is", ".", "not", "actually", "clearly", "indeed", "hot", "big", "old"]
WORDS += ["house", "room", "car", "box", "table", "kitchen", "train", "office"]
VECTORS = dict(zip(WORDS, np.random.RandomState(0).randn(len(WORDS), 8).tolist(), strict=True))
UNPADDED = ["bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"]
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


class Log(list):
    """A record of calls that pickles as empty, so that it changes no cache's key."""

    def __reduce__(self):
        return Log, ()


def toy_tokenizer():
    from transformers import BertTokenizer

    return BertTokenizer(vocab={token: number for number, token in enumerate(SPECIALS + WORDS)})


def write_toy_bert(folder, dropout=0.1, labels=None):
    """With ``labels``, the checkpoint has a classification head."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertModel

    config = BertConfig(
        vocab_size=len(SPECIALS + WORDS),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=64,
        initializer_range=0.2,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        **({"id2label": dict(enumerate(labels))} if labels else {}),
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        (BertForSequenceClassification if labels else BertModel)(config).save_pretrained(folder)
    toy_tokenizer().save_pretrained(folder)
    return str(folder)


def write_toy_gpt2(folder, labels=None):
    """A decoder whose tokenizer, like GPT-2's, puts nothing between the two texts of a pair."""
    import torch
    import transformers

    letters = [
        "<|endoftext|>",
        "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}",
        *map(chr, range(33, 127)),
    ]
    vocabulary = {letter: number for number, letter in enumerate(letters)}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    sizes = {"vocab_size": len(letters), "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 128}
    head = {"id2label": dict(enumerate(labels))} if labels else {}
    config = transformers.GPT2Config(bos_token_id=0, eos_token_id=0, **sizes, **head)
    model = transformers.GPT2ForSequenceClassification if labels else transformers.GPT2Model
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model(config).save_pretrained(folder)
    return str(folder)


_TOY_SIZES = {
    **{"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "head_dim": 8},
    **{"intermediate_size": 24, "hidden_dim": 24, "ffn_dim": 24, "d_ff": 24, "d_inner": 24},
    **{"encoder_ffn_dim": 24, "decoder_ffn_dim": 24, "decoder_layers": 2, "num_decoder_layers": 2},
    **{"embedding_size": 8, "word_embed_proj_dim": 16, "pooler_hidden_size": 16},
    **{"num_key_value_heads": 2, "decoder_attention_heads": 2, "d_kv": 8, "type_vocab_size": 2},
    **{"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 3},
    **{"vocab_size": len(SPECIALS + WORDS), "initializer_range": 0.2, "init_std": 0.2},
}


def write_toy_model(folder, model_type, **changes):
    """An untrained encoder or decoder of any architecture, with no head."""
    import torch
    import transformers

    stock = transformers.AutoConfig.for_model(model_type)
    sizes = {name: size for name, size in _TOY_SIZES.items() if hasattr(stock, name)}
    own = {"xlnet": {"d_head": 8}, "t5": {"decoder_start_token_id": 0}}.get(model_type, {})
    config = transformers.AutoConfig.for_model(model_type, **sizes | own | changes)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer = toy_tokenizer()
    if not getattr(config, "type_vocab_size", 0):
        tokenizer.model_input_names = ["input_ids", "attention_mask"]
        tokenizer.init_kwargs["model_input_names"] = tokenizer.model_input_names
    tokenizer.save_pretrained(folder)
    return str(folder)


def stock_inputs(folder, X):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    columns = map(list, zip(*X, strict=True))
    return tokenizer(*columns, padding=True, truncation=True, return_tensors="pt")


def stock_proba(folder, X):
    import torch
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        rows = [model(**stock_inputs(folder, [row])).logits for row in X]
    return torch.cat(rows).softmax(dim=1).numpy()


def toy_neural(name, bert_folder, **params):
    params = {"max_epochs": 1, "batch_size": 16, "random_state": 0, "verbose": 0} | params
    if name == "BertNLI":
        return sklearn_drift.BertNLI(bert_folder, **params)
    return getattr(sklearn_drift, name)(VECTORS, hidden_size=8, **params)


def uneven(X):
    """Pairs of many lengths, so that batches need padding."""
    return [
        (premise + " the car" * (row % 7), hypothesis + " is old" * (row % 3))
        for row, (premise, hypothesis) in enumerate(X.to_numpy())
    ]


def weights_of(model):
    return np.concatenate(
        [w.detach().cpu().numpy().ravel() for w in model.net_.module_.parameters()]
    )


def shortcut_data(n_samples=600, frequencies=(1 / 3, 1 / 3, 1 / 3), rate=0.7, seed=0):
    """Real evidence in ``X``'s first columns, and a one-hot shortcut in its last and in ``S``."""
    rng = np.random.default_rng(seed)
    n_classes = len(frequencies)
    codes = rng.choice(n_classes, n_samples, p=frequencies)
    cue = np.where(rng.random(n_samples) < rate, codes, rng.integers(n_classes, size=n_samples))
    S = np.eye(n_classes, dtype=np.float32)[cue]
    X = np.hstack([rng.normal(1.5 * np.eye(n_classes)[codes]), S]).astype(np.float32)
    return X, np.array(["ant", "bee", "cat"])[codes], S


class Recorder(ClassifierMixin, BaseEstimator):
    """A main model that keeps what it was given."""

    def fit(self, X, y, sample_weight=None, *, offset=None, note=None):
        self.X_, self.y_, self.weight_, self.offset_, self.note_ = X, y, sample_weight, offset, note
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


class NeverFitted(ClassifierMixin, BaseEstimator):
    """A bias model for checking that an error comes before any training."""

    def fit(self, X, y, sample_weight=None):
        raise AssertionError("the bias model was trained")

    def predict_proba(self, X):
        raise AssertionError("the bias model was called")


# For tests whose main model is a Recorder, or is too small to learn.
learns_nothing = pytest.mark.filterwarnings("ignore:The main model has added next to nothing")


def skip_unless_skorch_can_unpickle():
    import torch

    if torch.__version__ >= "2.16":
        pytest.skip("skorch 1.4 cannot load its own nets' pickles under this torch")


# Without an address, every Dask scheduler takes port 8787, and two tests at once would collide.
LOCAL_CLUSTER = {"dashboard_address": "127.0.0.1:0", "n_workers": 1}

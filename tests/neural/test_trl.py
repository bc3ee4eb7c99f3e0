"""The recipe in docs/choices.rst, against TRL's RewardTrainer. TRL is not a dependency."""

import datasets
import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from sklearn_drift import BertChoice, BiasOffsets, OptionStyle, ResidualFitClassifier
from sklearn_drift.datasets import as_choices
from tests.toys import toy_tokenizer, write_toy_bert


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of what TRL passes to transformers
def test_the_margin_makes_trls_loss_that_of_drift(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    trl = pytest.importorskip("trl")
    rng, tokenizer = np.random.default_rng(0), toy_tokenizer()
    tokenizer.eos_token = "[SEP]"
    texts = {
        name: [word + " ." * n for n in rng.poisson(length, 40)]
        for name, word, length in (("chosen", "hot", 6), ("rejected", "old", 3))
    }
    # Token ids are given, so that both models read the same input.
    ids = {f"{name}_ids": tokenizer(each)["input_ids"] for name, each in texts.items()}
    data = datasets.Dataset.from_dict(texts | ids)

    X, y = as_choices(data)
    offsets = BiasOffsets(OptionStyle()).fit_transform(X, y)
    rows = np.arange(len(y))
    data = data.add_column("margin", offsets[rows, 1 - y] - offsets[rows, y])

    folder = write_toy_bert(tmp_path / "reward", dropout=0.0, labels=["LABEL_0"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    quiet = {"report_to": "none", "disable_tqdm": True, "save_strategy": "no", "use_cpu": True}
    one_step = {"max_steps": 1, "per_device_train_batch_size": 40, "bf16": False}
    config = trl.RewardConfig(tmp_path, **quiet, **one_step)
    state = np.random.get_state()
    with torch.random.fork_rng([]):
        trainer = trl.RewardTrainer(model, config, train_dataset=data, processing_class=tokenizer)
        theirs = trainer.train().training_loss
    np.random.set_state(state)

    main = BertChoice(folder, max_epochs=1, batch_size=40, lr=1e-9, verbose=0)
    clf = ResidualFitClassifier(OptionStyle(), main).fit(X, y)
    assert_allclose(theirs, clf.main_.history_[0, "train_loss"], rtol=1e-5)
    plain = -log_softmax(clf.main_.decision_function(X), axis=1)[rows, y].mean()
    assert abs(theirs - plain) > 0.1

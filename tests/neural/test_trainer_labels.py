"""DriftTrainer with several labels a row."""

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from scipy.special import expit
from torch.nn.functional import binary_cross_entropy_with_logits

from sklearn_drift import DriftTrainer
from tests.toys import toy_tokenizer

RNG = np.random.default_rng(0)
PRIOR = np.array([0.0, -1.5, -3.0])
OFFSETS = 1.5 * RNG.normal(size=(1000, 3))
LABELS = (RNG.random((1000, 3)) < expit(PRIOR + OFFSETS)).astype(float)
TOKENS = RNG.integers(5, 20, size=(1000, 4))


def rows(offsets=OFFSETS[:32]):
    columns = TOKENS.tolist(), LABELS.tolist(), offsets.tolist()
    return [{"input_ids": t, "labels": y, "offset": o} for t, y, o in zip(*columns, strict=False)]


class Own(torch.nn.Module):
    """It has no configuration to say what its loss is."""

    def __init__(self, pos_weight=None):
        super().__init__()
        self.table, self.pos_weight = torch.nn.EmbeddingBag(20, 3), pos_weight

    def forward(self, input_ids, labels=None, attention_mask=None):
        logits = self.table(input_ids)
        loss = binary_cross_entropy_with_logits(logits, labels, pos_weight=self.pos_weight)
        return {"loss": loss, "logits": logits}


@pytest.fixture
def trainer(tmp_path):
    def make(model, train, collator=None):
        quiet = {"report_to": "none", "disable_tqdm": True, "save_strategy": "no", "use_cpu": True}
        one_step = {"max_steps": 1, "per_device_train_batch_size": 32, "max_grad_norm": 0}
        arguments = transformers.TrainingArguments(
            tmp_path, optim="sgd", learning_rate=1, **quiet, **one_step
        )
        return DriftTrainer(model, arguments, collator, train, processing_class=toy_tokenizer())

    state = np.random.get_state()
    with torch.random.fork_rng([]):
        yield make
    np.random.set_state(state)


@pytest.mark.parametrize("problem_type", ["multi_label_classification", None, "own model"])
def test_a_step_is_that_of_binary_cross_entropy_with_the_offsets(
    trainer, toy_bert_without_dropout, problem_type
):
    stock = transformers.AutoModelForSequenceClassification.from_pretrained
    settings = {"num_labels": 3, "problem_type": problem_type}
    model = Own() if problem_type == "own model" else stock(toy_bert_without_dropout, **settings)
    tokens, labels, offsets = (torch.tensor(each[:32]) for each in (TOKENS, LABELS, OFFSETS))
    logits = model(tokens, **({"labels": labels} if isinstance(model, Own) else {}))["logits"]
    loss = binary_cross_entropy_with_logits(logits + offsets, labels)
    weight = next(model.parameters())
    expected = weight.detach() - torch.autograd.grad(loss, weight)[0]

    found = trainer(model, rows()).predict(rows())
    assert_allclose(found.predictions, logits.detach(), atol=1e-5)
    assert_allclose(found.metrics["test_loss"], loss.item(), 1e-5)
    trainer(model, rows()).train()
    assert_allclose(weight.detach(), expected, atol=1e-5)


def test_a_weighted_loss_is_refused(trainer):
    with pytest.raises(ValueError, match="compute_loss_func"):
        trainer(Own(pos_weight=torch.tensor([1.0, 4, 9])), rows()).train()


def test_a_collator_that_reorders_the_rows_is_refused(trainer):
    def backwards(batch):
        return transformers.default_data_collator(batch[::-1])

    with pytest.raises(ValueError, match="reorders the rows"):
        trainer(Own(), rows(), backwards).train()


def test_misplaced_offsets_are_refused(trainer):
    for sound in (OFFSETS, 5 * OFFSETS, 0 * OFFSETS, OFFSETS + PRIOR, OFFSETS * [1, 0, 0]):
        trainer(Own(), rows(sound)).get_train_dataloader()
    with pytest.raises(ValueError, match=r"in the order \[1, 0, 2\]"):
        trainer(Own(), rows(OFFSETS[:, [1, 0, 2]])).get_train_dataloader()
    with pytest.raises(ValueError, match="before you shuffle"):
        trainer(Own(), rows(OFFSETS[::-1])).get_train_dataloader()

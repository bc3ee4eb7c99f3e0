"""DriftTrainer, against the stock Trainer and a loop written out."""

import pickle

import datasets
import numpy as np
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments

from sklearn_drift import BiasOffsets, DriftTrainer, HypothesisOnly
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.neural.training._random import seeded
from tests.toys import stock_inputs, toy_tokenizer, uneven, write_toy_model

OFFSETS = np.random.default_rng(0).normal(size=(90, 3))


@pytest.fixture(autouse=True)
def _global_generators_are_put_back():
    state = np.random.get_state()
    with torch.random.fork_rng([]):
        yield
    np.random.set_state(state)


@pytest.fixture(scope="module")
def rows(pairs):
    premises, hypotheses = map(list, zip(*uneven(pairs[0]), strict=True))
    labels = np.unique(pairs[1], return_inverse=True)[1].tolist()
    columns = {"premise": premises, "hypothesis": hypotheses, "label": labels}
    return datasets.Dataset.from_dict(columns | dict(toy_tokenizer()(premises, hypotheses)))


@pytest.fixture
def make(toy_bert, tmp_path):
    def trainer(kind, train, folder=toy_bert, change=lambda model: model, given=None, **settings):
        with seeded(0):
            model = change(AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3))
        defaults = {"num_train_epochs": 1, "learning_rate": 0.01, "per_device_train_batch_size": 16}
        quiet = {"report_to": "none", "disable_tqdm": True, "save_strategy": "no", "use_cpu": True}
        arguments = TrainingArguments(tmp_path, **defaults | quiet | settings)
        given = {"processing_class": toy_tokenizer()} | (given or {})
        return kind(model, arguments, train_dataset=train, **given)

    return trainer


def with_offsets(rows, offsets=OFFSETS):
    return rows.add_column("offset", np.asarray(offsets).tolist())


def trained(trainer, checkpoint=None):
    trainer.train(checkpoint)
    return torch.cat([weight.detach().flatten() for weight in trainer.model.parameters()])


def with_lora(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=2, task_type="SEQ_CLS"))


def weighted_loss(outputs, labels, num_items_in_batch=None):
    weight = torch.tensor([1.0, 2, 3])
    return cross_entropy(outputs.logits, labels, weight, reduction="sum") / num_items_in_batch


def picky_collator(rows):
    """Reads raw text, and knows no other column."""
    assert all(row.keys() == {"premise", "hypothesis", "label"} for row in rows)
    texts = ([row[name] for row in rows] for name in ("premise", "hypothesis"))
    batch = toy_tokenizer()(*texts, padding=True, return_tensors="pt")
    return {**batch, "labels": torch.tensor([row["label"] for row in rows])}


SET_UPS = {
    "plain": {},
    "accumulation": {"gradient_accumulation_steps": 4, "max_grad_norm": 0},
    "smoothing": {"label_smoothing_factor": 0.2, "gradient_accumulation_steps": 2},
    "own loss": {"given": {"compute_loss_func": weighted_loss}, "gradient_accumulation_steps": 2},
    "grouped": {"train_sampling_strategy": "group_by_length"},
    "peft": {"change": with_lora},
    "bf16": {"bf16": True},
}


@pytest.mark.parametrize("name", [*SET_UPS, "decoder", "list"])
def test_zero_offsets_give_the_stock_weights_and_others_do_not(name, make, rows, tmp_path):
    settings = SET_UPS.get(name, {})
    if name == "decoder":
        folder = write_toy_model(tmp_path / "start", "llama")
        settings = {"folder": folder, "gradient_accumulation_steps": 2}
        rows = rows.remove_columns("token_type_ids")
    form = list if name == "list" else lambda rows: rows
    expected = trained(make(Trainer, form(rows), **settings))
    zero, some = (form(with_offsets(rows, scale * OFFSETS)) for scale in (0, 1))
    assert_array_equal(trained(make(DriftTrainer, zero, **settings)), expected)
    assert (trained(make(DriftTrainer, some, **settings)) - expected).abs().max() > 1e-3


@pytest.mark.parametrize("collator", [None, picky_collator])
def test_a_step_follows_the_gradient_of_the_offset_loss(
    collator, make, rows, pairs, toy_bert_without_dropout
):
    folder, X = toy_bert_without_dropout, uneven(pairs[0])
    settings = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 1}
    if collator is not None:
        rows = rows.select_columns(["premise", "hypothesis", "label"])
        settings |= {"given": {"data_collator": collator}, "remove_unused_columns": False}
    trainer = make(
        DriftTrainer, with_offsets(rows), folder, per_device_train_batch_size=90, **settings
    )
    weights = list(trainer.model.parameters())
    logits = trainer.model(**stock_inputs(folder, X)).logits
    loss = cross_entropy(logits + torch.tensor(OFFSETS), torch.tensor(list(rows["label"])))
    steps = zip(weights, torch.autograd.grad(loss, weights), strict=True)
    expected = torch.cat([(weight - step).detach().flatten() for weight, step in steps])
    assert_allclose(trained(trainer), expected, atol=1e-5)


def test_a_subclasss_own_loss_gets_the_offsets(make, rows):
    class Mine(DriftTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            labels = inputs.pop("labels")
            return cross_entropy(model(**inputs).logits, labels)

    expected = trained(make(DriftTrainer, with_offsets(rows)))
    assert_array_equal(trained(make(Mine, with_offsets(rows))), expected)


def test_evaluation_adds_offsets_to_the_loss_and_never_to_the_predictions(make, rows):
    metrics = {"compute_metrics": lambda found: {"mean": found.predictions.mean()}}
    trainer = make(DriftTrainer, None, given=metrics, per_device_eval_batch_size=30)
    plain, shifted = trainer.predict(rows), trainer.predict(with_offsets(rows))
    assert_array_equal(shifted.predictions, plain.predictions)
    assert_array_equal(shifted.label_ids, rows["label"])
    assert shifted.metrics["test_mean"] == plain.metrics["test_mean"]
    for found, offsets in ((plain, 0), (shifted, OFFSETS)):
        losses = -log_softmax(plain.predictions + offsets, axis=1)[range(90), plain.label_ids]
        assert found.metrics["test_loss"] == pytest.approx(losses.mean(), abs=1e-5)
    unlabelled = trainer.predict(with_offsets(rows.remove_columns("label")).select(range(9)))
    assert_allclose(unlabelled.predictions, plain.predictions[:9], atol=1e-5)


def test_it_evaluates_saves_and_resumes_while_training(
    make, rows, tmp_path, toy_bert_without_dropout
):
    collator = transformers.DataCollatorWithPadding(toy_tokenizer())
    sets = {"with": with_offsets(rows), "without": rows}
    given = {"processing_class": None, "data_collator": collator, "eval_dataset": sets}
    settings = {"given": given, "save_strategy": "steps", "save_steps": 4, "eval_strategy": "epoch"}
    zero, checkpoint = with_offsets(rows, 0 * OFFSETS), str(tmp_path / "checkpoint-4")
    trainer = make(DriftTrainer, zero, **settings)
    trainer.train()
    assert {"eval_with_loss", "eval_without_loss"} <= set().union(*trainer.state.log_history)
    assert (tmp_path / "checkpoint-4" / "tokenizer.json").exists()
    assert pickle.loads(pickle.dumps(trainer.data_collator)).padding is True
    expected = trained(make(Trainer, rows), checkpoint)
    assert_array_equal(trained(make(DriftTrainer, zero, **settings), checkpoint), expected)


def streamed(rows):
    return rows.to_iterable_dataset()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows, 'no "offset"'),
        (lambda rows: list(rows), 'no "offset"'),
        (lambda rows: streamed(rows), 'no "offset"'),
        (lambda rows: with_offsets(rows, OFFSETS[:, :2]), r"shape \(90, 2\)"),
        (lambda rows: streamed(with_offsets(rows, OFFSETS[:, :1])), r"shape \(16, 1\)"),
        (lambda rows: with_offsets(rows, OFFSETS[:, 0]), "Row 0 of the training set"),
        (lambda rows: with_offsets(rows, [*OFFSETS[1:], [0, 0, -np.inf]]), "Row 89"),
        (lambda rows: [*with_offsets(rows), rows[0]], "Row 90"),
    ],
)
def test_missing_or_bad_offsets_are_refused_before_the_first_step(spoil, message, make, rows):
    trainer = make(DriftTrainer, spoil(rows), max_steps=6)
    with pytest.raises(ValueError, match=message):
        trainer.train()
    assert trainer.state.global_step == 0


def test_what_would_train_wrongly_in_silence_is_refused(make, rows):
    padding = transformers.DataCollatorWithPadding(toy_tokenizer())
    sorting = {"data_collator": lambda rows: padding(sorted(rows, key=lambda row: row["label"]))}
    with pytest.raises(ValueError, match="reorders"):
        make(DriftTrainer, with_offsets(rows), given=sorting).train()

    def with_penalty(model):
        def penalise(module, args, outputs):
            outputs["loss"] = outputs["loss"] + outputs["logits"].square().mean()

        model.register_forward_hook(penalise)
        return model

    with pytest.raises(ValueError, match="compute_loss_func"):
        make(DriftTrainer, with_offsets(rows), change=with_penalty).train()


def test_columns_in_another_order_than_the_label_ids_warn(make):
    X, names = make_biased_nli(300, bias_rate=0.7, random_state=0)
    ids = [["entailment", "neutral", "contradiction"].index(name) for name in names]
    rows = datasets.Dataset.from_pandas(X).add_column("label", ids)
    rows = rows.add_column("input_ids", [[2, 3]] * 300)
    by_id, by_name = (BiasOffsets(HypothesisOnly()).fit_transform(rows, y) for y in (ids, names))
    make(DriftTrainer, with_offsets(rows, by_id)).get_train_dataloader()
    with pytest.warns(UserWarning, match=r"order \[1, 2, 0\]"):
        make(DriftTrainer, with_offsets(rows, by_name)).get_train_dataloader()


class Wrapped(torch.nn.Module):
    """A model of the user's, whose logits come last, and whose loss is as on several GPUs."""

    def __init__(self, model, rounding=torch.float32, weight=None):
        super().__init__()
        self.model, self.rounding, self.weight = model, rounding, weight

    def forward(self, input_ids, attention_mask, token_type_ids, labels):
        logits = self.model(input_ids, attention_mask, token_type_ids).logits.float()
        log_proba = logits.log_softmax(dim=1).to(self.rounding).float()  # as CUDA's autocast does
        parts = zip(log_proba.chunk(3), labels.chunk(3), strict=True)
        loss = torch.stack([torch.nn.functional.nll_loss(*part, self.weight) for part in parts])
        return {"loss": loss, "doubled": 2 * logits, "logits": logits}


def test_the_check_of_a_models_loss_allows_rounding_and_several_gpus_and_no_more(make, rows):
    rows = with_offsets(rows)
    trainer = make(DriftTrainer, rows, change=lambda m: Wrapped(m, torch.bfloat16), bf16=True)
    assert trainer.train().global_step == 6
    doubled, logits = trainer.predict(rows).predictions
    assert_array_equal(doubled, 2 * logits)
    with pytest.raises(ValueError, match="compute_loss_func"):
        make(DriftTrainer, rows, change=lambda m: Wrapped(m, weight=torch.arange(1.0, 4))).train()

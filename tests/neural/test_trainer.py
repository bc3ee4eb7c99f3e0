"""DriftTrainer, against the stock Trainer and a loop written out."""

import copy
import pickle
from itertools import product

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


@pytest.mark.slow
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
        (lambda rows: with_offsets(rows, OFFSETS[:, :2]), r"shape \(16, 2\)"),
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


def test_what_would_train_wrongly_in_silence_is_refused(make, rows, toy):
    padding = transformers.DataCollatorWithPadding(toy_tokenizer())
    sorting = {"data_collator": lambda rows: padding(sorted(rows, key=lambda row: row["label"]))}
    with pytest.raises(ValueError, match="reorders"):
        make(DriftTrainer, with_offsets(rows), given=sorting).train()

    with pytest.raises(ValueError, match="compute_loss_func"):
        toy(loss=lambda z, y, n: cross_entropy(z, y) + z.square().mean()).train()


@pytest.mark.slow
def test_columns_in_another_order_than_the_label_ids_are_refused(make):
    X, names = make_biased_nli(300, bias_rate=0.7, random_state=0)
    ids = [["entailment", "neutral", "contradiction"].index(name) for name in names]
    rows = datasets.Dataset.from_pandas(X).add_column("label", ids)
    rows = rows.add_column("input_ids", [[2, 3]] * 300)
    by_id, by_name = (BiasOffsets(HypothesisOnly()).fit_transform(rows, y) for y in (ids, names))
    make(DriftTrainer, with_offsets(rows, by_id)).get_train_dataloader()
    with pytest.raises(ValueError, match=r"order \[1, 2, 0\]"):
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
    class Averaging(DriftTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            outputs = model(**inputs)
            assert outputs["loss"].ndim == 1
            return (outputs["loss"].mean(), outputs) if return_outputs else outputs["loss"].mean()

    rows = with_offsets(rows)
    trainer = make(Averaging, rows, change=lambda m: Wrapped(m, torch.bfloat16), bf16=True)
    assert trainer.train().global_step == 6
    doubled, logits = trainer.predict(rows).predictions
    assert_array_equal(doubled, 2 * logits)
    with pytest.raises(ValueError, match="compute_loss_func"):
        make(DriftTrainer, rows, change=lambda m: Wrapped(m, weight=torch.arange(1.0, 4))).train()


START = torch.from_numpy(np.random.default_rng(1).normal(size=(8, 3))).float()
LABELS = torch.arange(8) % 3
TOY_OFFSETS = torch.from_numpy(OFFSETS[:8]).float()


class Table(torch.nn.Module):
    """A model whose weights are the logits of eight rows, so that a step has a closed form."""

    def __init__(self, loss):
        super().__init__()
        self.logits, self.loss = torch.nn.Parameter(START.clone()), loss

    def forward(self, input_ids, labels=None, **kwargs):
        logits = self.logits[input_ids[:, 0]]
        if labels is None:
            return {"logits": logits}
        n_items = kwargs.get("num_items_in_batch", len(labels))
        return {"loss": self.loss(logits, labels, n_items), "logits": logits}


def toy_rows(offsets=TOY_OFFSETS, labels=LABELS):
    pairs = enumerate(zip(labels.tolist(), offsets.tolist(), strict=True))
    return [{"input_ids": [n], "label": label, "offset": offset} for n, (label, offset) in pairs]


ONE_STEP = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 1, "max_steps": 1}
ACCUMULATED = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 4}


@pytest.fixture
def toy(tmp_path):
    def trainer(kind=DriftTrainer, loss=lambda z, y, n: cross_entropy(z, y), rows=None, **settings):
        quiet = {"report_to": "none", "disable_tqdm": True, "save_strategy": "no", "use_cpu": True}
        arguments = TrainingArguments(tmp_path, **ONE_STEP | quiet | settings)
        return kind(Table(loss), arguments, train_dataset=rows or toy_rows())

    return trainer


def assert_one_step(trainer, offsets=TOY_OFFSETS):
    gradient = ((START + offsets).softmax(dim=1) - torch.eye(3)[LABELS]) / 8
    assert_allclose(trained(trainer), (START - gradient).flatten(), atol=1e-6)
    assert "forward" not in vars(trainer.model)


def with_loss(logits_of, base=DriftTrainer):
    class Mine(base):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            labels = inputs.pop("labels")
            logits = logits_of(self, model, inputs)
            loss = cross_entropy(logits, labels)
            return (loss, {"logits": logits}) if return_outputs else loss

    return Mine


def with_step(loss_of, base=DriftTrainer):
    class Mine(base):
        def training_step(self, model, inputs, num_items_in_batch=None):
            loss = loss_of(self, model, inputs)
            self.accelerator.backward(loss)
            return loss.detach()

    return Mine


def by_every_name(self, model, inputs):
    calls = (model, model.forward, self.model, self.model.forward, self.model_wrapped)
    return sum(call(**inputs)["logits"] for call in calls) / len(calls)


def by_own_loss(self, model, inputs):
    return self.compute_loss(model, inputs)


def by_outputs(self, model, inputs):
    _, outputs = DriftTrainer.compute_loss(self, model, inputs, return_outputs=True)
    return cross_entropy(outputs["logits"], inputs["labels"])


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", ["none", "compiled", "parallel"])
@pytest.mark.parametrize(
    "kind",
    [
        DriftTrainer,
        with_loss(by_every_name),
        with_step(by_own_loss),
        with_step(by_own_loss, with_loss(by_every_name)),
        with_step(by_outputs),
    ],
    ids=["stock", "loss", "step", "both", "outputs"],
)
def test_a_subclass_trains_with_the_offsets_exactly_once(kind, wrapper, toy):
    compiled = {"torch_compile": True, "torch_compile_backend": "eager"}
    trainer = toy(kind, **compiled if wrapper == "compiled" else {})
    if wrapper == "parallel":
        trainer.model_wrapped = torch.nn.DataParallel(trainer.model)
        trainer.model_wrapped.device_ids = []  # stay on the CPU, also where there is a GPU
    assert_one_step(trainer)
    assert (trainer.model_wrapped is trainer.model) == (wrapper == "none")


def test_a_subclasss_step_may_change_the_offsets_and_copy_the_model(toy):
    class Mine(DriftTrainer):
        def training_step(self, model, inputs, num_items_in_batch=None):
            self.teacher = copy.deepcopy(model)
            with torch.no_grad():
                assert_array_equal(model(**inputs)["logits"], START[inputs["input_ids"][:, 0]])
            inputs["offset"] *= 0.5
            return super().training_step(model, inputs, num_items_in_batch)

    trainer = toy(Mine)
    assert_one_step(trainer, TOY_OFFSETS / 2)
    assert_array_equal(trainer.teacher(torch.arange(8)[:, None])["logits"].detach(), START)


def by_a_part(self, model, inputs):
    model(**inputs)
    return model.logits[inputs["input_ids"][:, 0]]


@pytest.mark.parametrize(
    "kind",
    [
        with_loss(by_a_part),
        with_step(lambda self, model, inputs: model(**inputs)["loss"]),
        with_step(lambda self, m, inputs: self.compute_loss(m, inputs) + m(**inputs)["loss"]),
        with_step(lambda self, m, inputs: Trainer.compute_loss(self, m, inputs)),
    ],
    ids=["part of the model", "no compute_loss", "a second pass", "the Trainer's loss"],
)
def test_a_step_that_bypasses_the_offsets_is_refused(kind, toy):
    trainer = toy(kind)
    with pytest.raises(ValueError, match="without the offsets"):
        trainer.train()
    assert_array_equal(trainer.model.logits.detach(), START)
    assert "forward" not in vars(trainer.model)


@pytest.mark.parametrize("own_step", [False, True])
def test_a_subclasss_predictions_have_no_offsets(own_step, toy):
    class Mine(with_loss(lambda self, model, inputs: model(**inputs)["logits"] / 2)):
        if own_step:

            @torch.no_grad()
            def prediction_step(self, model, inputs, prediction_loss_only, ignore_keys=None):
                loss, outputs = self.compute_loss(model, inputs, return_outputs=True)
                return loss, outputs["logits"], inputs["labels"]

    found = toy(Mine).predict(toy_rows())
    assert_array_equal(found.predictions, START / 2)
    expected = cross_entropy((START + TOY_OFFSETS) / 2, LABELS).item()
    assert found.metrics["test_loss"] == pytest.approx(expected, abs=1e-6)


def test_a_model_may_divide_its_loss_by_the_items_in_the_batch(toy):
    trainer = toy(loss=lambda z, y, n: cross_entropy(z, y, reduction="sum") / n, **ACCUMULATED)
    trainer.args.learning_rate *= trainer.accelerator.gradient_accumulation_steps  # 1, but in 5.5
    assert_one_step(trainer)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Trainer, DriftTrainer])
@pytest.mark.parametrize("family", ["bert", "llama"])
def test_the_step_under_accumulation_is_as_the_docs_say(kind, family, make, rows, tmp_path):
    """Should transformers mend this, remove the section from docs/own_training.rst."""
    folder = write_toy_model(tmp_path / "start", family)
    rows = with_offsets(rows, 0 * OFFSETS).select_columns(["input_ids", "label", "offset"])
    rows = rows.map(lambda row: {"input_ids": row["input_ids"][:3]}).select(range(8))

    def without_dropout(model):
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        return model

    def step(remedy=False, **settings):
        trainer = make(kind, rows, folder, without_dropout, **ONE_STEP | settings)
        trainer.model_accepts_loss_kwargs &= not remedy
        start = torch.cat([weight.detach().flatten() for weight in trainer.model.parameters()])
        return (trained(trainer) - start) * trainer.accelerator.gradient_accumulation_steps

    whole = step()
    assert_allclose(step(**ACCUMULATED), 4 * whole, atol=1e-4)
    assert_allclose(step(remedy=True, **ACCUMULATED), whole, atol=1e-4)


def test_a_setting_on_the_trainers_collator_reaches_the_users(make, rows):
    collator = transformers.DataCollatorWithPadding(toy_tokenizer())
    trainer = make(DriftTrainer, with_offsets(rows), given={"data_collator": collator})
    trainer.data_collator.pad_to_multiple_of = 61
    assert collator.pad_to_multiple_of == 61
    assert next(iter(trainer.get_train_dataloader()))["input_ids"].shape[1] == 61


def honest_offsets(rng, n_rows, prior, signal):
    """Labels, and the exact log-likelihood ratios of a Gaussian shortcut."""
    labels = rng.choice(len(prior), n_rows, p=prior)
    shortcut = signal * np.eye(len(prior))[labels] + rng.normal(size=(n_rows, len(prior)))
    return labels, signal * shortcut


PRIORS = [[0.5, 0.5], [0.9, 0.1], [0.2] * 5]


@pytest.mark.parametrize("prior", PRIORS)
def test_offsets_of_other_rows_are_refused(prior, toy):
    rng = np.random.default_rng(0)
    labels, offsets = honest_offsets(rng, 1000, prior, 1)
    with pytest.raises(ValueError, match="before you shuffle"):
        toy(rows=toy_rows(rng.permutation(offsets), labels)).get_train_dataloader()


@pytest.mark.slow
@pytest.mark.parametrize("prior", PRIORS)
def test_honest_offsets_pass_however_weak_or_strong(prior, toy):
    rng, trainer = np.random.default_rng(0), toy()
    for n_rows, signal, strength in product([1, 30, 1000], [0, 0.02, 0.2, 1], [0.5, 1, 3]):
        labels, offsets = honest_offsets(rng, n_rows, prior, signal)
        for kept in (0, np.log(prior)):
            trainer.train_dataset = toy_rows(strength * (offsets + kept), labels)
            trainer.get_train_dataloader()


def test_honest_offsets_of_a_rare_label_do_not_warn(toy):
    rng = np.random.default_rng(0)
    for _ in range(10):
        labels, offsets = honest_offsets(rng, 1000, [0.99, 0.01], 2)
        toy(rows=toy_rows(offsets, labels)).get_train_dataloader()

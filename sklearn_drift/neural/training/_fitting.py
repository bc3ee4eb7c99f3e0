"""One fit of a neural estimator: from its settings and checked rows to a trained net."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skorch.history import History

from ..._identity import identity
from ..._rows import Rows
from ..._targets import Discrete
from ..._validation import draw_seed
from ._batching import Examples, Sequences
from ._callbacks import Progress, callbacks_for_one_fit, reads_gradients
from ._checkpoints import Checkpoints, read_newest, restore_model
from ._fingerprint import callbacks_identity, fingerprint
from ._hardware import automatic_precision, choose_device, chosen_kernels
from ._links import starting_log_odds
from ._module import NeuralModule
from ._net import OffsetNet, Recipe
from ._objectives import Objective, probe_loss
from ._random import seeded
from ._ranks import Ranks
from ._runs import find_run
from ._settings import NeuralSettings

# These settings, the data and the starting weights identify a run's checkpoints.
# A name added here orphans stored checkpoints, unless it is left out while at its default.
_RUN_SETTINGS = (
    "max_epochs",
    "batch_size",
    "weight_decay",
    "warmup",
    "max_grad_norm",
    "gradient_accumulation_steps",
    "precision",
)


def fit_net(
    model: NeuralSettings, parts: list[Rows], objective: Objective
) -> tuple[OffsetNet, str | None]:
    """Return the net, and the precision that it was trained in.

    ``parts`` holds the training rows, and the validation rows if there are any.
    """
    targets = [_targets(rows) for rows in parts]
    device = choose_device(model.device)
    ranks = Ranks.join(device)
    given_seed = draw_seed(model.random_state)
    fresh_seed = int(np.random.SeedSequence().generate_state(1)[0])
    seed = ranks.from_first(fresh_seed if given_seed is None else given_seed)
    with seeded(seed):
        module = model._build_module(parts[0].X)
        objective.on_model_built(module.hidden_size)
    objective.on_kind_known(model._kind)
    if objective.imitates:
        module.freeze_lower_half()
    bias = module.last_layer().bias  # a decoder's head has none
    if parts[0].target.is_multi_label and module.has_new_head and bias is not None:
        bias.detach().copy_(torch.from_numpy(starting_log_odds(parts[0])))
    lr = model._automatic_lr(module) if model.lr == "auto" else float(model.lr)
    if model.max_epochs == 0:
        return predicting_net(model, module, lr, [], device), None

    data = [
        replace(module.encode(rows.X), targets=columns)
        for rows, columns in zip(parts, targets, strict=True)
    ]
    module.check_learnable(data[0])
    module.warn_of_cuts(data)
    resolved = {"lr": lr, "seed": given_seed} | objective.settings()
    checkpoints = _find_checkpoints(model, module, parts[0].target, data, ranks, resolved)
    resumed = checkpoints and checkpoints.resumed
    verbose = model.verbose if ranks.rank == 0 else 0
    own = callbacks_for_one_fit(model.callbacks, may_write=ranks.rank == 0)
    callbacks = [Progress()] * bool(verbose) + objective.callbacks(own) + own
    callbacks += [checkpoints] if checkpoints else []
    # A search gives numpy numbers, which a checkpoint must not hold.
    recipe = Recipe(
        kind=model._kind,
        seed=resumed["seed"] if resumed else seed,
        weight_decay=float(model.weight_decay),
        warmup=float(model.warmup),
        max_grad_norm=model.max_grad_norm,
        accumulation=int(model.gradient_accumulation_steps),
        precision=ranks.from_first(_precision(model, module, device, resumed)),
        ranks=ranks,
        token_ids=_token_ids(model, data[0]),
    )
    training = {"recipe": recipe, "callbacks": callbacks, "verbose": verbose}
    with model._explaining_out_of_memory():
        net = _net(model, module, lr, device, criterion=objective, **training)
        if resumed and resumed["finished"]:
            restore_model(net, resumed)
        else:
            del resumed  # a second copy of the weights
            module.eval()
            precompute = partial(module.precompute, batch_size=model.batch_size, device=device)
            with chosen_kernels(device):
                data = [each.with_sequences(precompute) for each in data]
            train, *held_out = data
            module.on_precomputed(train)
            net.train_on(train, held_out[0] if held_out else None)
    ranks.copy_from_first(module)  # a callback on rank 0 alone may have loaded weights
    return predicting_net(model, module, lr, net.plain_history(), device), recipe.precision


def _token_ids(model: NeuralSettings, train: Examples) -> np.ndarray | None:
    """None if a callback may read or change the gradient, which must then be whole."""
    tokens = train.sequences().inputs.get("input_ids")
    if not isinstance(tokens, Sequences) or any(map(reads_gradients, model.callbacks or [])):
        return None
    return tokens.ids


def _precision(
    model: NeuralSettings, module: NeuralModule, device: torch.device, resumed: Any
) -> str:
    if model.precision != "auto":
        return model.precision
    chosen = automatic_precision(device, module.product_width, module.half_precisions)
    if not resumed:
        return chosen
    # Formats 1 and 2 did not record it. In them, "auto" was fp32 except on CUDA.
    began = resumed.get("precision", chosen if device.type == "cuda" else "fp32")
    return began if began == "fp32" or resumed["finished"] else chosen


def predicting_net(
    model: NeuralSettings,
    module: NeuralModule,
    lr: float,
    history: list[dict[str, Any]],
    device: torch.device,
) -> OffsetNet:
    """A net that holds no gradients, optimiser state, callbacks or training rows."""
    module.eval().zero_grad()
    module.on_trained()
    recipe = Recipe(model._kind)
    net = _net(model, module, lr, device, recipe=recipe, criterion=Objective(), verbose=0)
    net.history = History(history)
    return net


def _net(
    model: NeuralSettings, module: NeuralModule, lr: float, device: torch.device, **training: Any
) -> OffsetNet:
    return OffsetNet(
        module,
        classes=np.arange(len(model.classes_)),
        lr=lr,
        max_epochs=int(model.max_epochs),
        batch_size=int(model.batch_size),
        device=device,
        **training,
    ).initialize()


def _targets(rows: Rows) -> dict[str, np.ndarray]:
    weight, classes = rows.weight_or_ones(), rows.target.classes
    real_valued = {
        "weight": weight / weight.mean(),
        "offset": np.zeros((len(rows.y), len(classes))) if rows.offset is None else rows.offset,
    }
    targets = {
        name: values.astype(np.float32) if values.dtype.kind == "f" else values
        for name, values in {**real_valued, **rows.columns}.items()
    }
    # The classes came from the training rows, so only a validation label can be unknown.
    y = rows.target.encode(rows.y, "y_val")
    return {"y": y.astype(np.float32) if rows.target.is_multi_label else y, **targets}


def _find_checkpoints(
    model: NeuralSettings,
    module: NeuralModule,
    target: Discrete,
    data: list[Examples],
    ranks: Ranks,
    resolved: dict[str, Any],
) -> Checkpoints | None:
    """Check that all processes were given the same fit, and find where it left off."""
    if model.checkpoint_dir is None and ranks.size == 1:
        return None
    callbacks = callbacks_for_one_fit(model.callbacks, may_write=False)
    device = choose_device(model.device)
    settings = {name: getattr(model, name) for name in _RUN_SETTINGS} | {
        "architecture": model._architecture(module),
        "classes": target.classes.tolist(),
        "loss": model.loss and [model.loss, probe_loss(model.loss, target, device)],
        "callbacks": callbacks,
        "mixin_entropy": None,  # part of the name of every stored run
        **resolved,
    }
    key = fingerprint(settings, module.pretrained_weights(), data)
    if ranks.size > 1:
        ranks.check_same(key)
    if model.checkpoint_dir is None:
        return None
    folder = resumed = None
    if ranks.rank == 0:
        parts: dict[str, str | None] = {n: fingerprint({n: settings[n]}, [], []) for n in settings}
        parts |= {
            "texts or labels": fingerprint({}, [], data),
            "model's configuration": fingerprint({"": model._source_settings()}, [], []),
            "callbacks' code or variables": callbacks_identity(callbacks),
            "loss's code or variables": identity(model.loss, files=False),
        }
        root = Path(model.checkpoint_dir).expanduser()
        folder = find_run(root, key, parts, data, has_code=bool(callbacks or model.loss))
        resumed = read_newest(folder)
        if model.verbose:
            print(f"Resuming from step {resumed['step']}" if resumed else "New run", f"in {folder}")
    return Checkpoints(folder, model.checkpoint_every, ranks.from_first(resumed))

"""ONNX Runtime, OpenVINO and CrossEncoder on a checkpoint, each set up as well as we know how."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model

from .speed_contenders import DTYPES, MAX_LENGTH, Pairs

Predict = Callable[[Pairs], np.ndarray]  # gives each row's output with the highest logit

# The last two are fused by ONNX Runtime's optimiser for transformers, and named for the operator.
GRAPHS = ("exported", "Attention", "MultiHeadAttention")
BATCH_SIZES = (8, 4, 16, 32)


def write_graphs(checkpoint: Path, folder: Path, graphs: tuple[str, ...]) -> None:
    """Write each graph in fp32, and with dynamic int8 quantization."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    # The optimiser recognises attention only in its eager form, from the TorchScript exporter.
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        checkpoint, attn_implementation="eager"
    )
    sample = tokenizer(["Any", "three short", "texts will do"], padding=True, return_tensors="pt")
    names = [name for name in ("input_ids", "attention_mask", "token_type_ids") if name in sample]
    exported = str(folder / "exported-fp32.onnx")
    torch.onnx.export(
        model,
        tuple(sample[name] for name in names),
        exported,
        input_names=names,
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
        opset_version=17,
        dynamo=False,
    )
    for graph in graphs:
        path = folder / f"{graph}-fp32.onnx"
        if graph != "exported":
            options = FusionOptions("bert")
            options.use_multi_head_attention = graph == "MultiHeadAttention"
            sizes = model.config.num_attention_heads, model.config.hidden_size
            fused = optimize_model(exported, "bert", *sizes, optimization_options=options)
            if len(fused.get_nodes_by_op_type(graph)) != model.config.num_hidden_layers:
                raise SystemExit(f"ONNX Runtime did not fuse {graph}, so it is not at its best.")
            fused.save_model_to_file(str(path))
        quantize_dynamic(
            path,
            folder / f"{graph}-int8.onnx",
            per_channel=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


class _Runtime(ABC):
    """It runs one graph, on batches that are sorted by length."""

    def __init__(self, checkpoint: Path, inputs: list[str]) -> None:
        self.tokenizer, self.inputs = transformers.AutoTokenizer.from_pretrained(checkpoint), inputs

    @abstractmethod
    def _logits(self, batches: list[dict[str, np.ndarray]]) -> list[np.ndarray]: ...

    def predict(self, X: Pairs, batch_size: int = 1) -> np.ndarray:
        encoded = self.tokenizer(
            *map(list, zip(*X, strict=True)), truncation=True, max_length=MAX_LENGTH
        )
        order = np.argsort([-len(ids) for ids in encoded["input_ids"]])
        batches = [
            {name: self._padded(name, [encoded[name][row] for row in rows]) for name in self.inputs}
            for rows in np.split(order, range(batch_size, len(order), batch_size))
        ]
        return np.concatenate(self._logits(batches)).argmax(axis=1)[np.argsort(order)]

    def _padded(self, name: str, rows: list[list[int]]) -> np.ndarray:
        fill = self.tokenizer.pad_token_id if name == "input_ids" else 0
        return np.array([row + [fill] * (len(rows[0]) - len(row)) for row in rows])


class OnnxRuntime(_Runtime):
    """``n_streams`` threads call one session, and share the cores between them."""

    def __init__(self, checkpoint: Path, path: Path, n_streams: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = torch.get_num_threads() // n_streams
        self.map: Any = ThreadPoolExecutor(n_streams).map if n_streams > 1 else map
        self.session = onnxruntime.InferenceSession(path, options)
        super().__init__(checkpoint, [each.name for each in self.session.get_inputs()])

    def _logits(self, batches: list[dict[str, np.ndarray]]) -> list[np.ndarray]:
        return list(self.map(lambda batch: self.session.run(None, batch)[0], batches))


@cache
def _openvino() -> tuple[Any, Any]:
    """The module and one Core. Freeing two can leave a bad signal stack, so Ctrl-C segfaults."""
    # Importing its converter, which is not needed, would send telemetry.
    cast(Any, sys.modules).setdefault("openvino.tools.ovc", None)
    import openvino

    return openvino, openvino.Core()


class OpenVino(_Runtime):
    """``n_streams`` batches run at once, and share the cores between them."""

    def __init__(self, checkpoint: Path, path: Path, precision: str, n_streams: int) -> None:
        openvino, core = _openvino()
        settings = {"INFERENCE_PRECISION_HINT": precision.replace("fp", "f")}
        settings |= {"NUM_STREAMS": str(n_streams)}
        settings |= {"INFERENCE_NUM_THREADS": str(torch.get_num_threads())}
        compiled = core.compile_model(path, "CPU", settings)
        self.queue = openvino.AsyncInferQueue(compiled, n_streams)
        self.queue.set_callback(
            lambda done, found: found.append(done.get_output_tensor(0).data.copy())
        )
        super().__init__(checkpoint, [each.any_name for each in compiled.inputs])

    def _logits(self, batches: list[dict[str, np.ndarray]]) -> list[np.ndarray]:
        found: list[list[np.ndarray]] = [[] for _ in batches]
        for batch, own in zip(batches, found, strict=True):
            self.queue.start_async(batch, own)
        self.queue.wait_all()
        return [logits for (logits,) in found]


def fastest(candidates: Mapping[Any, Predict], calls: list[Pairs], n_tries: int) -> Any:
    """The candidate with the least time for all calls. They take turns, in case of a slow spell."""
    seconds: dict[Any, list[float]] = {name: [] for name in candidates}
    for _ in range(n_tries):
        for name, predict in candidates.items():
            seconds[name].append(sum(timed(predict, calls)[0]))
    return min(seconds, key=lambda name: min(seconds[name]))


def timed(predict: Predict, calls: list[Pairs]) -> tuple[list[float], np.ndarray]:
    """Each call's seconds, and all predictions."""
    seconds, predicted = [], []
    time.sleep(0.05)  # the last contender's threads spin for a while before they sleep
    for X in calls:
        start = time.perf_counter()
        predicted.append(predict(X))
        seconds.append(time.perf_counter() - start)
    return seconds, np.concatenate(predicted)


def cross_encoder(checkpoint: Path, precision: str) -> Callable[[Pairs, int], np.ndarray]:
    """sentence-transformers' CrossEncoder, which sorts by length."""
    from sentence_transformers import CrossEncoder

    peer = CrossEncoder(str(checkpoint), max_length=MAX_LENGTH, device="cpu")
    peer.to(DTYPES[precision])  # which spares it autocast's casts

    def predict(X: Pairs, batch_size: int = 1) -> np.ndarray:
        return peer.predict(X, batch_size=batch_size, show_progress_bar=False).argmax(axis=1)

    return predict

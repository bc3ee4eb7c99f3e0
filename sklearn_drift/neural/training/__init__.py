"""What every neural model trains with: the net, objectives, batches, checkpoints and ranks."""

from ._batching import Examples, Inputs, Sequences, Tokens, ordered_batches
from ._dropout import add_dropped, dropout
from ._estimator import NeuralClassifier, handing_over
from ._fingerprint import fingerprint
from ._fitting import predicting_net
from ._hardware import (
    HALF_TYPES,
    automatic_precision,
    choose_device,
    chosen_kernels,
    cpu_features,
    has_bf16,
    has_int8,
)
from ._module import NeuralModule, Prediction
from ._objectives import Distillation, LearnedMixin, ScheduledOffset, WorstGroup
from ._option_rows import OptionRows
from ._random import seeded
from ._ranks import is_first_rank
from ._stock_net import check_stock_net, fit_stock_net
from ._texts import TextClassifier, TextModule

"""Fine-tune any transformers classifier, with an offset."""

from ._labelled import LabelledTransformer
from ._text_estimator import TextTransformer


class BertNLI(TextTransformer, LabelledTransformer):
    """A pretrained transformer, fine-tuned on pairs of texts or on single texts.

    Training uses AdamW with linear warm-up and decay, on shuffled batches of similar length.
    ``y`` holds one class a row, or :doc:`several labels a row </labels>`.

    Parameters
    ----------
    model : str or path, default="google-bert/bert-base-uncased"
        A Hub name or a folder, of any architecture that transformers can classify sequences with.
        The folder may hold a peft adapter. Remote code is never run. A head that already has your
        labels is kept.
    max_epochs : int, default=3
        Passes over the data. 0 evaluates a trained checkpoint as it is.
    lr : float or "auto", default="auto"
        The peak learning rate. "auto" is 2e-5 for BERT-base and goes with the inverse square root
        of the encoder's size, to 3e-4 for a two-layer BERT. With ``freeze_encoder`` it is 1e-3 for
        a new head and 1e-4 for a kept one. With ``lora`` it is ten times the rate for full
        fine-tuning, up to 2e-3.
    batch_size : int, default=32
        Rows in a batch, over all processes together. On the CPU, BERT and its kin predict about
        2,000 tokens at a time instead.
    max_length : int, default=128
        Longer rows are cut to this many tokens, or to the model's own limit, with a warning.
    freeze_encoder : bool, default=False
        Train the head alone, encoding each row once.
    lora : int or peft.LoraConfig, default=None
        Train low-rank adapters and the head, and nothing else. A rank adapts every linear layer of
        the encoder, with ``lora_alpha`` at twice the rank. The fit ends by merging them into the
        model. It needs the extra ``lora``.
    memory : str or joblib.Memory, default=None
        With ``freeze_encoder``, a folder that keeps the encoder's output for each set of rows that
        is fitted on or predicted, so that a search encodes a fold once. A model loaded from a
        pickle predicts without it.
    label_map : dict, default=None
        From each of your labels to the name or number of the checkpoint's output for it. Names
        that differ only in letter case need no map.
    weight_decay : float, default=0.01
        AdamW's decay, which spares biases and layer norms.
    warmup : float, default=0.1
        The share of the steps over which the learning rate rises.
    max_grad_norm : float or None, default=1.0
        The gradient is clipped to this norm.
    gradient_accumulation_steps : int, default=1
        Batches in an optimiser step.
    loss : callable, default=None
        ``loss(logits, y, offset)`` takes tensors, ``y`` being positions in ``classes_``, and
        returns one value for each row. None is the cross-entropy of ``logits + offset``. With
        several labels a row, ``y`` is the 0/1 matrix in floats, and None is the sum of the labels'
        binary cross-entropies.
    device : str, default="auto"
        A torch device. "auto" is CUDA where there is one, else the CPU.
    precision : {"auto", "fp32", "bf16", "fp16"}, default="auto"
        Of the matrix products in training; the offset and the loss are always fp32. On CUDA,
        "auto" is bf16 where the card has it, else fp16 with loss scaling. On the CPU it is bf16 if
        the CPU has that natively and the model is at least as wide as MiniLM, else fp32. It is
        always fp32 for an architecture that is not tested in half precision; see :ref:`precision`.
    predict_precision : {"fp32", "bf16", "int8"}, default="fp32"
        "int8" is the fastest on a CPU with AVX-512 VNNI, and changes a few close decisions. Where
        it would gain nothing, the model warns once and uses its fastest precision. "bf16" is faster
        than "fp32" on hardware that has it, and slower on any other. This can be changed with no
        refit, and the weights stay in fp32; see :ref:`fast-prediction`.
    checkpoint_dir : str or path, default=None
        Where to save progress. The same fit, run again, goes on from there. Other fits can share
        the folder.
    checkpoint_every : int, default=500
        Steps between checkpoints. Each epoch ends with one too.
    callbacks : list of skorch callbacks, default=None
        Such as :class:`skorch.callbacks.EarlyStopping`, which needs ``X_val``. Each fit works on
        shallow copies of them.
    random_state : int, RandomState or None, default=None
        Seeds the new head, the batches and dropout.
    verbose : int, default=1
        0 hides the progress bar and the table of epochs.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes; with several labels a row, the names of the columns of ``y``.
    net_ : skorch.NeuralNetClassifier
        The net. ``net_.module_.model`` is the transformers model.
    lr_ : float
        The peak learning rate that was used.
    precision_ : {"fp32", "bf16", "fp16"} or None
        The precision that was trained in. None if nothing was trained, or it was not recorded.

    Examples
    --------
    >>> from sklearn_drift import BertNLI
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(64, random_state=0)
    >>> clf = BertNLI("google/bert_uncased_L-2_H-128_A-2", max_epochs=1, verbose=0).fit(X, y)
    >>> clf.predict_proba([("A dog runs.", "An animal moves.")]).shape
    (1, 3)
    """

"""Changes to a tokenizer's special tokens. They are saved with it, so an export has them too."""

from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import AddedToken, processors

from ._hub import quiet_transformers


def for_plain_text(tokenizer: Any) -> Any:
    """The tokenizer as a new head gets it. A trained head needs the one that it was trained on."""
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    with quiet_transformers():  # one that already splits them was trained so
        return tokenizer if tokenizer.split_special_tokens else _with_structure_kept_out(tokenizer)


def _with_structure_kept_out(tokenizer: Any) -> Any:
    """Make a literal "[SEP]" stay text, while the checkpoint's own markers stay single tokens."""
    inserted = tokenizer.convert_ids_to_tokens(tokenizer([""], [""])["input_ids"][0])
    structural = {*inserted, *map(str, tokenizer.special_tokens_map.values())}
    markers = [
        AddedToken(
            token.content,
            single_word=token.single_word,
            lstrip=token.lstrip,
            rstrip=token.rstrip,
            normalized=token.normalized,
            special=False,
        )
        for token in tokenizer.added_tokens_decoder.values()
        if token.special and token.content not in structural
    ]
    tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
    if not (markers and tokenizer.is_fast):
        return tokenizer
    tokenizer.extra_special_tokens = []
    tokenizer.backend_tokenizer.add_tokens(markers)
    with TemporaryDirectory() as folder:  # a token stops being special only when it is loaded
        tokenizer.save_pretrained(folder)
        return type(tokenizer).from_pretrained(folder)


def separate_pairs(tokenizer: Any) -> None:
    """Put a token between the two texts, if the tokenizer glues them together as GPT-2's does."""
    separator = tokenizer.sep_token or tokenizer.eos_token
    if not (tokenizer.is_fast and separator):
        return
    encoded = tokenizer(["the"], ["the"]).encodings[0]
    places = [place for place, text in enumerate(encoded.sequence_ids) if text is not None]
    if not places or len(places) <= places[-1] - places[0]:
        return
    before, after = encoded.tokens[: places[0]], encoded.tokens[places[-1] + 1 :]
    used = dict.fromkeys([*before, separator, *after])
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=[*before, "$A", *after],
        pair=[*before, "$A", separator, "$B", *after],
        special_tokens=[(token, tokenizer.convert_tokens_to_ids(token)) for token in used],
    )
    for name in ("add_bos_token", "add_eos_token"):  # on loading, these would undo the template
        tokenizer.init_kwargs.pop(name, None)

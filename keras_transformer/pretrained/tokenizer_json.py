"""T5's SentencePiece model, from the `tokenizer.json` that `transformers` 5 saves in its place."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from keras_transformer.pretrained import sentencepiece_model as spm
from keras_transformer.pretrained.family import UnsupportedError, require_values

_SPACE = "▁"
_SENTINEL = re.compile(rf"{_SPACE}?<extra_id_\d+>")  # A blank of T5's pretraining.
_WHITE_SPACE = {c: " " for c in map(chr, range(0x3001)) if c.isspace() and c != " "}


def sentencepiece_model(stored: Mapping[str, Any]) -> bytes:
    """It gives the same ids. A tokenizer that SentencePiece cannot stand in for is refused."""
    unigram = stored["model"]
    require_values(unigram, type="Unigram")
    _require_marked_words(stored["pre_tokenizer"])
    special = {token["content"] for token in stored["added_tokens"] if token["special"]}
    vocabulary, has_bytes = list(unigram["vocab"]), bool(unigram.get("byte_fallback"))
    while _SENTINEL.fullmatch(vocabulary[-1][0]):
        vocabulary.pop()

    def kind(number: int, piece: str) -> int:
        if number == unigram["unk_id"]:
            return spm.UNKNOWN
        if piece in special:
            return spm.CONTROL
        if has_bytes and re.fullmatch("<0x[0-9A-F]{2}>", piece):
            return spm.BYTE
        return spm.NORMAL

    model = spm.Model(trainer_spec={"byte_fallback": has_bytes})
    for number, (piece, score) in enumerate(vocabulary):
        model.pieces.add(piece=piece, score=score, type=kind(number, piece))
    if charsmap := _charsmap(stored["normalizer"]):
        model.normalizer_spec.precompiled_charsmap = charsmap
        return bytes(model.SerializeToString())
    return spm.with_normalization_rules(model.SerializeToString(), _WHITE_SPACE)


def _require_marked_words(pre_tokenizer: Mapping[str, Any] | None) -> None:
    """SentencePiece starts each word with ▁, the first one too."""
    steps = [s for s in _steps(pre_tokenizer, "pretokenizers") if s["type"] != "WhitespaceSplit"]
    if (kinds := [step["type"] for step in steps]) != ["Metaspace"]:
        raise UnsupportedError(f"pre_tokenizer = {kinds}")
    require_values(steps[0], replacement=_SPACE, add_prefix_space=True)
    if steps[0].get("prepend_scheme") == "never":
        raise UnsupportedError("prepend_scheme = 'never'")


def _charsmap(normalizer: Mapping[str, Any] | None) -> bytes:
    """SentencePiece's own rules. It strips a text and joins runs of spaces without any."""
    charsmap = b""
    for step in _steps(normalizer, "normalizers"):
        if step["type"] == "Precompiled":
            charsmap = base64.b64decode(step["precompiled_charsmap"] or "")
        elif step["type"] != "Strip" and step.get("pattern") != {"Regex": " {2,}"}:
            raise UnsupportedError(f"normalizer = {step['type']!r}")
    return charsmap


def _steps(step: Mapping[str, Any] | None, key: str) -> Iterator[Mapping[str, Any]]:
    if step and step["type"] == "Sequence":
        for each in step[key]:
            yield from _steps(each, key)
    elif step:
        yield step

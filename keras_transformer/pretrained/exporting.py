"""Writes a model as a folder that `transformers` loads."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from keras_transformer.config.architecture import Architecture, SpecialIds
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.model import Transformer
from keras_transformer.pretrained.family import Array, Family
from keras_transformer.pretrained.importing import FAMILIES
from keras_transformer.pretrained.repository import (
    CARD_FILE,
    CONFIG_FILE,
    TOKENIZER_CONFIG_FILE,
    WEIGHTS_FILE,
)
from keras_transformer.pretrained.sentencepiece_model import without_training_data
from keras_transformer.pretrained.vocabulary import (
    CONVENTIONS_KEY,
    IDS_FILE,
    SOURCE_FILE,
    T5_FILE,
    TARGET_FILE,
    Conventions,
)
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.storage.atomic import atomic_folder
from keras_transformer.text.segments import TokenLimits
from keras_transformer.text.tokenizer import Tokenizer

_T5_IDS = SpecialIds(pad=0, start=0, end=1, unknown=2)  # `T5Tokenizer` assumes them.


def export_huggingface(
    model: Transformer,
    tokenizer: Tokenizer,
    decode: DecodeSettings,
    output: Path,
    /,
    **manifest: Any,
) -> None:
    """Writes a new folder, which appears whole or not at all."""
    family, ids = _family_for(model.config), tokenizer.special_ids
    source, target = manifest.get("source"), manifest.get("target")
    longest = TokenLimits(model.config, decode).output
    special = {
        "pad_token_id": ids.pad,
        "eos_token_id": ids.end,
        "decoder_start_token_id": ids.start,
    }
    config = {
        "model_type": family.model_type,
        "architectures": [family.model_class],
        "is_encoder_decoder": True,
        "vocab_size": model.config.vocabulary_size,
        **special,
        **family.stored_config(model.config),
    }
    if family.model_type == "marian":
        config["max_position_embeddings"] = max(longest, 512)
    if source and tokenizer.table and (prefix := tokenizer.table.source_prefix):
        config["task_specific_params"] = {f"translation_{source}_to_{target}": {"prefix": prefix}}
    without_piece = range(tokenizer.vocabulary_size, model.config.vocabulary_size)
    generation = {
        **special,
        "num_beams": decode.beam_size,
        "max_length": longest + 1,  # It counts the start token.
        # Nothing there would restore the letter that the unknown piece stands for.
        "suppress_tokens": sorted({*tokenizer.unwritable_ids(), ids.unknown, *without_piece}),
        "begin_suppress_tokens": [ids.end],
    }
    with atomic_folder(output) as folder:
        # `save_file` would make a file that only its owner can read.
        (folder / WEIGHTS_FILE).write_bytes(save(_weights(model, family), {"format": "pt"}))
        _write_json(folder / CONFIG_FILE, config)
        _write_json(folder / "generation_config.json", generation)
        stated = {
            "source_lang": source,
            "target_lang": target,
            CONVENTIONS_KEY: _conventions(tokenizer, decode).model_dump(),
        }
        _write_vocabulary(tokenizer, folder, {key: stated[key] for key in stated if stated[key]})
        if licence := (manifest.get("pretrained") or {}).get("license"):
            (folder / CARD_FILE).write_text(f"---\nlicense: {json.dumps(licence)}\n---\n")
        write_manifest(folder, **manifest)


def _family_for(config: Architecture) -> Family:
    obstacles = {family: family.obstacles(config) for family in FAMILIES.values()}
    for family, found in obstacles.items():
        if not found:
            return family
    needs = (f"{type(each).__name__} needs {', '.join(found)}" for each, found in obstacles.items())
    raise InputError(f"Neither family in transformers can express this model: {'; '.join(needs)}.")


def _weights(model: Transformer, family: Family) -> dict[str, Array]:
    config, ours = model.config, model.named_weights()
    weights = {
        each.theirs: family.to_theirs(ours[each.ours].numpy(), each, config.d_model)
        for each in family.correspondences(config)
    }
    if family.model_type == "marian":  # It always has one, as a row.
        zeros = np.zeros(config.vocabulary_size, np.float32)
        weights["final_logits_bias"] = weights.get("final_logits_bias", zeros)[None]
    return weights


def _conventions(tokenizer: Tokenizer, decode: DecodeSettings) -> Conventions:
    """Without the spellings, which hold words of the corpus. An import learns them anew."""
    longest = decode.max_sentence_tokens
    if (table := tokenizer.table) is None:
        return Conventions(has_table=False, stand_ins=[], max_sentence_tokens=longest)
    return Conventions(
        source_prefix=table.source_prefix,
        stand_ins=table.stand_ins,
        added_symbols=table.added_symbols,
        spelled_letters=sorted({*"".join(table.spellings.values())} & {*table.pieces}),
        max_sentence_tokens=longest,
    )


def _write_vocabulary(tokenizer: Tokenizer, folder: Path, stated: dict[str, Any]) -> None:
    """T5's own vocabulary goes in T5's file. Marian's files can hold any other, for any model."""
    pieces, ids = tokenizer.pieces(), tokenizer.special_ids
    # `T5Tokenizer` cuts both sides with the target's model. An import needs the source's as well.
    (folder / SOURCE_FILE).write_bytes(without_training_data(tokenizer.source.proto))
    target = without_training_data(tokenizer.target.proto)
    if ids == _T5_IDS and tokenizer.target.own_pieces == pieces:
        (folder / T5_FILE).write_bytes(target)
        own: dict[str, object] = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}
    else:
        (folder / TARGET_FILE).write_bytes(target)
        _write_json(folder / IDS_FILE, {piece: n for n, piece in enumerate(pieces)})
        own = {"tokenizer_class": "MarianTokenizer"}
    tokens = {"pad_token": ids.pad, "eos_token": ids.end, "unk_token": ids.unknown}
    own |= {name: pieces[number] for name, number in tokens.items()}
    _write_json(
        folder / TOKENIZER_CONFIG_FILE, {**own, **stated, "clean_up_tokenization_spaces": False}
    )


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")

"""The fields of a SentencePiece model that imports and exports change. Any others pass through.

SentencePiece's own classes for sentencepiece_model.proto need a later protobuf than TFX allows.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor, set_min_log_level

NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6  # Types of piece.
_SCHEMA = """
name: "keras_transformer/sentencepiece_model.proto"
package: "keras_transformer"
message_type {
  name: "Model"
  field { number: 1 name: "pieces" type_name: "Piece" label: LABEL_REPEATED }
  field { number: 2 name: "trainer_spec" type_name: "TrainerSpec" }
  field { number: 3 name: "normalizer_spec" type_name: "NormalizerSpec" }
  field { number: 4 name: "self_test_data" type: TYPE_BYTES }
  field { number: 5 name: "denormalizer_spec" type_name: "NormalizerSpec" }
}
message_type {
  name: "Piece"
  field { number: 1 name: "piece" type: TYPE_STRING }
  field { number: 2 name: "score" type: TYPE_FLOAT }
  field { number: 3 name: "type" type: TYPE_INT32 }
}
message_type {
  name: "TrainerSpec"
  field { number: 1 name: "input" type: TYPE_BYTES label: LABEL_REPEATED }
  field { number: 2 name: "model_prefix" type: TYPE_BYTES }
  field { number: 35 name: "byte_fallback" type: TYPE_BOOL }
  field { number: 54 name: "seed_sentencepieces_file" type: TYPE_BYTES }
}
message_type {
  name: "NormalizerSpec"
  field { number: 2 name: "precompiled_charsmap" type: TYPE_BYTES }
  field { number: 6 name: "normalization_rule_tsv" type: TYPE_BYTES }
}
"""
_CLASSES = message_factory.GetMessages([text_format.Parse(_SCHEMA, FileDescriptorProto())])
Model: Any = _CLASSES["keras_transformer.Model"]


def pieces_of(proto: bytes) -> list[str]:
    model = SentencePieceProcessor(model_proto=proto)
    return list(model.id_to_piece(list(range(len(model)))))


def normalization_rules(proto: bytes) -> dict[str, str]:
    """What the model replaces in a text before it cuts it."""
    if not Model.FromString(proto).normalizer_spec.precompiled_charsmap:
        return {}
    return dict(SentencePieceNormalizer(model_proto=proto).decompile())


def with_normalization_rules(proto: bytes, rules: Mapping[str, str]) -> bytes:
    set_min_log_level(2)
    model = Model.FromString(proto)
    compiled = SentencePieceNormalizer(norm_map=list(rules.items())).serialized_model_proto()
    charsmap = Model.FromString(compiled).normalizer_spec.precompiled_charsmap
    model.normalizer_spec.precompiled_charsmap = charsmap
    return bytes(model.SerializeToString())


def without_training_data(proto: bytes) -> bytes:
    """`spm_train` records the paths of its files and, for a self-test, sentences from them."""
    model = Model.FromString(proto)
    records = [
        (model, "self_test_data"),
        (model.trainer_spec, "input"),
        (model.trainer_spec, "model_prefix"),
        (model.trainer_spec, "seed_sentencepieces_file"),
        (model.normalizer_spec, "normalization_rule_tsv"),
        (model.denormalizer_spec, "normalization_rule_tsv"),
    ]
    if not (found := [(message, field) for message, field in records if getattr(message, field)]):
        return proto  # The same bytes are the same vocabulary.
    for message, field in found:
        message.ClearField(field)
    return bytes(model.SerializeToString())

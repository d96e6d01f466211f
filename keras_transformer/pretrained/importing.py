"""From a Marian or T5 checkpoint to this project's own model and tokenizer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError
from sentencepiece import SentencePieceProcessor

from keras_transformer.config.architecture import SpecialIds, TransformerConfig
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.pretrained.family import Array, Correspondence, Family, UnsupportedError
from keras_transformer.pretrained.languages import source_prefix
from keras_transformer.pretrained.marian import Marian
from keras_transformer.pretrained.repository import CONFIG_FILE, Repository
from keras_transformer.pretrained.t5 import T5
from keras_transformer.tasks import DEFAULT_TASK

if TYPE_CHECKING:  # A checkpoint is checked before Keras and TensorFlow are imported.
    from keras_transformer.model import Transformer
    from keras_transformer.text.tokenizer import Tokenizer

FAMILIES: dict[str, Family] = {family.model_type: family for family in (Marian(), T5())}
# A model copies such a word as a name. A number would be copied too, but translated as a year.
STAND_INS = [f"Z{number}Z" for number in range(1, 9)]
# A translation may be only `decode.max_extra_tokens` longer than its source, and these
# vocabularies can take half as many pieces again for the target.
MAX_SENTENCE_TOKENS = 100
# T5 has 128 rows beyond its pieces, for the blanks of its pretraining. They are left out.
MAX_SPARE_ROWS = 256


class Pretrained:
    """A checkpoint that has been found fit for a language pair. Its weights are read on demand."""

    def __init__(self, name: str | os.PathLike[str], source: str, target: str) -> None:
        self.repository = repository = Repository(name)
        self._source, self._target = source, target
        stored = repository.read_json(CONFIG_FILE)
        self._family = _family(stored, repository.name)
        self._protos, self._pieces = _read_vocabulary(repository)
        self._prefix = source_prefix(repository, self._pieces, source, target)
        with repository.reading(CONFIG_FILE):
            try:
                self.architecture = self._family.architecture(stored)
                self.config = TransformerConfig(
                    vocabulary_size=len(self._pieces),
                    special_ids=self._special_ids(stored),
                    **dict(self.architecture),
                )
            except UnsupportedError as error:
                raise InputError(
                    f"{repository.name} has {error}, which is not supported."
                ) from None
            except ValidationError as error:
                raise ValueError(error.errors()[0]["msg"]) from None
        licence = repository.card().get("license")
        self.manifest: dict[str, Any] = {
            **Languages(source, target).manifest_fields(),
            "pretrained": {
                "name": repository.name if repository.revision else repository.folder.name,
                "revision": repository.revision,
                "license": licence and str(licence),
                "family": self._family.model_type,
                "source": source,
                "target": target,
                "prefix": self._prefix,
            },
        }

    def load(self) -> tuple["Transformer", "Tokenizer"]:
        """The model and its tokenizer, with spellings for the letters that that lacks."""
        from keras_transformer.text.new_pieces import with_spellings

        return self.model(), with_spellings(self.tokenizer(), self._target)

    def model(self) -> "Transformer":
        """As it is stored. This needs no TensorFlow."""
        from keras_transformer.model import Transformer

        stored, model = self.repository.read_weights(), Transformer(self.config)
        weights = model.named_weights()
        for each in self._family.correspondences(self.config):
            weight = weights.pop(each.ours)
            array = self._find(stored, each, tuple(weight.shape))
            weight.assign(self._family.to_ours(array, each, self.config.d_model))
        assert not weights, list(weights)
        return model

    def tokenizer(self) -> "Tokenizer":
        from keras_transformer.text.new_pieces import append_pieces
        from keras_transformer.text.tokenizer import PieceTable, Tokenizer

        table = PieceTable(
            pieces=self._pieces,
            special_ids=self.config.special_ids,
            source_prefix=self._prefix,
            stand_ins=STAND_INS,
        )
        source, target = self._protos
        # Marian copies a name in the source's pieces, so the target must decode those too.
        copied = {*_own_pieces(source)} & {*self._pieces}
        return Tokenizer(source, append_pieces(target, sorted(copied)), table)

    def decode_settings(self, settings: DecodeSettings) -> DecodeSettings:
        """`settings`, with this model's values for what they leave unset."""
        own = {"max_sentence_tokens": MAX_SENTENCE_TOKENS, "source_language": self._source}
        return settings.model_copy(update={key: getattr(settings, key) or own[key] for key in own})

    def export(self, path: Path, settings: DecodeSettings) -> None:
        """Writes a SavedModel."""
        from keras_transformer.export.saved_model import write_saved_model
        from keras_transformer.inference.keras_engine import KerasEngine

        engine = KerasEngine(*self.load(), self.decode_settings(settings), DEFAULT_TASK)
        write_saved_model(engine, path, **self.manifest)

    def _special_ids(self, stored: dict[str, Any]) -> SpecialIds:
        ids = SpecialIds(
            pad=stored["pad_token_id"],
            unknown=self._pieces.index("<unk>"),
            start=stored.get("decoder_start_token_id", stored["pad_token_id"]),
            end=stored["eos_token_id"],
        )
        if max(ids.model_dump().values()) >= len(self._pieces):
            raise ValueError(f"{ids} are not all among the {len(self._pieces):,} pieces")
        return ids

    def _find(
        self, stored: dict[str, Array], each: Correspondence, shape: tuple[int, ...]
    ) -> Array:
        """The stored array, if it fits our weight of that shape."""
        from keras_transformer.model import VOCABULARY_WEIGHTS

        names = each.theirs, *self._family.aliases.get(each.theirs, ())
        if (array := next((stored[name] for name in names if name in stored), None)) is None:
            raise InputError(f"The weights of {self.repository.name} lack {each.theirs}.")
        if each.ours in VOCABULARY_WEIGHTS:
            array = np.ravel(array) if each.ours == "output_bias" else np.atleast_1d(array)
            array = array[: shape[0]] if len(array) <= shape[0] + MAX_SPARE_ROWS else array
        expected = shape[::-1] if each.ours.endswith("kernel") else shape
        if array.shape != expected:
            raise InputError(
                f"In {self.repository.name}, {each.theirs} has the shape {array.shape}, and "
                f"{CONFIG_FILE} and the vocabulary call for {expected}."
            )
        return array


def _family(stored: dict[str, Any], name: str) -> Family:
    kind = str(stored.get("model_type"))
    if kind == "mt5":  # T5's second version, under another name.
        stored.setdefault("tie_word_embeddings", False)
        stored.setdefault("feed_forward_proj", "gated-gelu")
        return FAMILIES["t5"]
    if kind not in FAMILIES:
        raise InputError(f"{name} has model_type = {kind!r}. Only Marian and T5 can be imported.")
    return FAMILIES[kind]


def _read_vocabulary(repository: Repository) -> tuple[list[bytes], list[str]]:
    """The SentencePiece model of each side, and the pieces by id."""
    is_marian = repository.read_json(CONFIG_FILE)["model_type"] == "marian"
    numbered = is_marian or repository.has("source.spm")
    protos = []
    for file in ("source.spm", "target.spm") if numbered else ("spiece.model",) * 2:
        protos.append(repository.read(file))
        try:
            SentencePieceProcessor().LoadFromSerializedProto(protos[-1])
        except RuntimeError:
            raise InputError(f"{repository.name}/{file} is not a SentencePiece model.") from None
    if not numbered:
        return protos, _own_pieces(protos[0])
    ids = repository.read_json("vocab.json")
    with repository.reading("vocab.json"):
        if sorted(ids.values()) != list(range(len(ids))) or "<unk>" not in ids:
            raise ValueError("it must number its pieces from 0 without a gap, and have <unk>")
    return protos, sorted(ids, key=ids.__getitem__)


def _own_pieces(proto: bytes) -> list[str]:
    model = SentencePieceProcessor(model_proto=proto)
    return list(model.id_to_piece(list(range(len(model)))))

"""From a Marian or T5 checkpoint to this project's own model and tokenizer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from keras_transformer.config.architecture import SpecialIds, TransformerConfig
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.pretrained.family import Family, require_values
from keras_transformer.pretrained.languages import source_prefix
from keras_transformer.pretrained.marian import Marian
from keras_transformer.pretrained.punctuation import with_folded_punctuation
from keras_transformer.pretrained.repository import CONFIG_FILE, Repository
from keras_transformer.pretrained.sentencepiece_model import pieces_of
from keras_transformer.pretrained.t5 import T5
from keras_transformer.pretrained.vocabulary import read_conventions, read_vocabulary
from keras_transformer.pretrained.weights import StoredWeights
from keras_transformer.tasks import DEFAULT_TASK

if TYPE_CHECKING:  # A checkpoint is checked before Keras and TensorFlow are imported.
    from keras_transformer.model import Transformer
    from keras_transformer.text.tokenizer import Tokenizer

FAMILIES: dict[str, Family] = {family.model_type: family for family in (Marian(), T5())}


class Pretrained:
    """A checkpoint that has been found fit for a language pair. Its weights are read on demand."""

    def __init__(self, name: str | os.PathLike[str], source: str, target: str) -> None:
        self.repository = repository = Repository(name)
        self._source, self._target = source, target
        stored = repository.read_json(CONFIG_FILE)
        self._family = _family(stored, repository.name)
        self._vocabulary = read_vocabulary(repository, isinstance(self._family, Marian))
        self._conventions, self._pieces = read_conventions(repository), self._vocabulary.pieces
        # A vocabulary that was learned here puts nothing before a source, whatever pieces it has.
        marks = self._pieces if self._conventions.has_table else []
        prefix = source_prefix(repository, marks, source, target)
        self._prefix = prefix or self._conventions.source_prefix
        with repository.reading(CONFIG_FILE):
            require_values(stored, is_encoder_decoder=True, forced_bos_token_id=None)
            try:
                self.architecture = self._family.architecture(stored)
                self.config = TransformerConfig(
                    vocabulary_size=len(self._pieces),
                    special_ids=self._special_ids(stored),
                    **dict(self.architecture),
                )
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

        letters = self._conventions.spelled_letters
        return self.model(), with_spellings(self.tokenizer(), self._target, letters)

    def model(self) -> "Transformer":
        """As it is stored. This needs no TensorFlow."""
        from keras_transformer.model import Transformer

        stored = StoredWeights(self.repository, self._family, self.config)
        stored.assign_to(model := Transformer(self.config))
        return model

    def tokenizer(self) -> "Tokenizer":
        from keras_transformer.text.new_pieces import append_pieces
        from keras_transformer.text.tokenizer import PieceTable, Tokenizer

        (source, target, pieces), conventions = self._vocabulary, self._conventions
        if not conventions.has_table and source == target and pieces == pieces_of(source):
            return Tokenizer(source)
        table = PieceTable(
            pieces=pieces,
            special_ids=self.config.special_ids,
            source_prefix=self._prefix,
            stand_ins=conventions.stand_ins,
            added_symbols=conventions.added_symbols,
        )
        # Marian copies a name in the source's pieces, so the target must decode those too.
        target = append_pieces(target, sorted({*pieces_of(source)} & {*pieces}))
        return Tokenizer(with_folded_punctuation(source, pieces), target, table)

    def decode_settings(self, settings: DecodeSettings) -> DecodeSettings:
        """`settings`, with this model's values for what they leave unset."""
        longest = self._conventions.max_sentence_tokens
        own = {
            "max_sentence_tokens": longest,
            "source_language": self._source,
            "target_language": self._target,
        }
        return settings.model_copy(update={key: getattr(settings, key) or own[key] for key in own})

    def export(self, path: Path, settings: DecodeSettings, quantize: str | None = None) -> None:
        """Writes a SavedModel."""
        from keras_transformer.export.saved_model import write_saved_model
        from keras_transformer.inference.keras_engine import KerasEngine

        engine = KerasEngine(*self.load(), self.decode_settings(settings), DEFAULT_TASK)
        write_saved_model(engine, path, quantize, **self.manifest)

    def _special_ids(self, stored: dict[str, Any]) -> SpecialIds:
        start = stored.get("decoder_start_token_id")
        ids = SpecialIds(
            pad=stored["pad_token_id"],
            unknown=self._pieces.index("<unk>"),
            start=stored["pad_token_id"] if start is None else start,
            end=stored["eos_token_id"],
        )
        if max(ids.model_dump().values()) >= len(self._pieces):
            raise ValueError(f"{ids} are not all among the {len(self._pieces):,} pieces")
        return ids


def _family(stored: dict[str, Any], name: str) -> Family:
    kind = str(stored.get("model_type"))
    if kind == "mt5":  # T5's second version, under another name.
        return FAMILIES["t5"]
    if kind not in FAMILIES:
        raise InputError(f"{name} has model_type = {kind!r}. Only Marian and T5 can be imported.")
    return FAMILIES[kind]

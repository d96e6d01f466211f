"""`Translator`, the Python API's way to translate and to export."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from keras_transformer.config.languages import Languages
from keras_transformer.errors import InputError, require_choice
from keras_transformer.evaluation.attention import AttentionMaps, read_attention
from keras_transformer.export.saved_model import ExportedModel, read_saved_model, write_saved_model
from keras_transformer.inference.answers import describe
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.loading import (
    find_model,
    find_saved_model,
    inherited_fields,
    load_engine,
)
from keras_transformer.memory.lookup import Memory
from keras_transformer.model import Transformer
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import is_pretrained
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.ownership import require_new_folder
from keras_transformer.tasks import DEFAULT_TASK, task_named
from keras_transformer.text.new_pieces import with_pieces_for
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import checked_pairs, checked_texts
from keras_transformer.training.base_model import with_vocabulary


class _Preset(NamedTuple):
    loaded: ExportedModel
    task: str
    manifest: Mapping[str, object]


class Translator:
    """Translates with the very graph that `export` saves. It follows the model as it trains.

    Args:
        model: The model.
        tokenizer: The one that it was trained with.
        task: `"translation"` or `"parsing"`.
        **decode: Keys of the config's `[decode]` table, such as `beam_size`.

    Example:
        translator = Translator(model, tokenizer, beam_size=5)
        translator.translate(["A dog sees the cat."])
        translator.export("exported")
    """

    _manifest: Mapping[str, object] = {}  # What an export says of where the model came from.

    def __init__(
        self,
        model: Transformer,
        tokenizer: Tokenizer,
        *,
        task: str = DEFAULT_TASK.name,
        **decode: Any,
    ) -> None:
        chosen = task_named(task)
        _require_servable(model)
        self.engine: Engine = KerasEngine(
            model, tokenizer, chosen.decode_settings(**decode), chosen
        )

    @classmethod
    def from_preset(
        cls,
        name: str | os.PathLike[str],
        *,
        source: str | None = None,
        target: str | None = None,
        add_pieces_for: Iterable[tuple[str, str]] | None = None,
        **decode: Any,
    ) -> "Translator":
        """A pretrained Marian or T5 model, or one of this project's, as a Keras model.

        Args:
            name: `hf://OWNER/NAME`, with an optional `@REVISION`, or a folder of such a model. Or
                a SavedModel, or a work folder, meaning the version that it serves.
            source: The source language's code. Only a Marian or T5 model needs it.
            target: The same for the target.
            add_pieces_for: The pairs that it will be fine-tuned on. Characters that they need, and
                that its vocabulary lacks, are added for it to learn.
            **decode: Keys of the config's `[decode]` table.

        Example:
            translator = Translator.from_preset("hf://google-t5/t5-small", source="en", target="de")
        """
        load = _load_pretrained if is_pretrained(os.fspath(name)) else _load_exported
        (base, own, settings), task, manifest = load(name, source, target, decode)
        tokenizer = (
            own if add_pieces_for is None else with_pieces_for(own, checked_pairs(add_pieces_for))
        )
        model = base if tokenizer is own else with_vocabulary(base, own, tokenizer)
        translator = cls(model, tokenizer, task=task, **dict(settings))
        translator._manifest = manifest
        return translator

    @classmethod
    def from_export(cls, path: str | os.PathLike[str]) -> "Translator":
        """One that runs an export's own files, as a server would. It has no Keras model.

        Args:
            path: A SavedModel, a CTranslate2 export, or a work folder.
        """
        return cls.from_engine(load_engine(find_model(os.fspath(path))))

    @classmethod
    def from_engine(cls, engine: Engine) -> "Translator":
        """One that translates with any engine, such as `load_engine` gives for an export."""
        translator = cls.__new__(cls)
        translator.engine = engine
        return translator

    @property
    def model(self) -> Transformer:
        return self._keras_engine().model

    @property
    def tokenizer(self) -> Tokenizer:
        return self._keras_engine().tokenizer

    def translate(
        self,
        texts: Sequence[str],
        *,
        glossary: Mapping[str, str] | None = None,
        memory: Memory | None = None,
    ) -> list[str]:
        """The translation of each text. One that cannot be translated raises `InputError`.

        One that the model failed on, or lacks a letter for, gives a `UserWarning`.

        Args:
            texts: Sentences or paragraphs.
            glossary: Source terms for these texts, each with the target term that it must become.
            memory: An exact match in it is returned as approved, and a near one guides the search.
        """
        rows = self.engine.translate(
            checked_texts(texts, "translate", str | bytes), glossary=glossary, memory=memory
        )
        for index, row in enumerate(rows):
            if row.error:
                raise InputError(f"texts[{index}]: {row.error}.")
            for name in row.warnings:
                warnings.warn(f"texts[{index}]: {describe(name)}.", stacklevel=2)
        return [row.text for row in rows]

    def attention(self, text: str) -> AttentionMaps:
        """Where each head looks while the model writes its translation.

        Args:
            text: One sentence.
        """
        engine = self._keras_engine()
        return read_attention(engine.model, engine.tokenizer, text, *self.translate([text]))

    def export(self, path: str | os.PathLike[str], *, quantize: str | None = None) -> None:
        """Writes a SavedModel, which appears whole or not at all.

        Args:
            path: A folder that is new or empty, and not among the versions of a run.
            quantize: `"int8"`, for one that multiplies in integers.
        """
        if quantize is not None:
            require_choice("quantize", quantize, ["int8"])
        require_new_folder(Path(path))
        _require_servable(self.model)  # It may have been trained since.
        write_saved_model(self._keras_engine(), Path(path), quantize, **self._manifest)

    def _keras_engine(self) -> KerasEngine:
        if not isinstance(self.engine, KerasEngine):
            raise InputError(
                f"This needs a Keras model, and {type(self.engine).__name__} has none."
            )
        return self.engine


def _require_servable(model: Transformer) -> None:
    if type(model) is not Transformer and not model.decodes_as_it_trains():
        raise InputError(
            f"{type(model).__name__}.call gives other predictions than its encode and decode_step, "
            "and translation uses those. Make the same change in them."
        )


def _load_pretrained(
    name: str | os.PathLike[str], source: str | None, target: str | None, decode: dict[str, Any]
) -> _Preset:
    if not (source and target):
        raise InputError(f'{name} needs its languages, as in source="en", target="de".')
    pretrained = Pretrained(name, source, target)
    settings = pretrained.decode_settings(DEFAULT_TASK.decode_settings(**decode))
    loaded = ExportedModel(*pretrained.load(), settings)
    return _Preset(loaded, DEFAULT_TASK.name, pretrained.manifest)


def _load_exported(
    name: str | os.PathLike[str], source: str | None, target: str | None, decode: dict[str, Any]
) -> _Preset:
    path = find_saved_model(os.fspath(name))
    manifest = read_manifest(path)
    languages = manifest.language_pair or (Languages(source, target) if source and target else None)
    if languages:
        wanted = Languages(source or languages.source, target or languages.target)
        if not languages.matches(wanted):
            raise InputError(f"{name} translates {languages}, and not {wanted}.")
    loaded = read_saved_model(path)
    settings = task_named(manifest.task).decode_settings(**dict(loaded.decode) | decode)
    fields = inherited_fields(path) | (languages.manifest_fields() if languages else {})
    return _Preset(loaded._replace(decode=settings), manifest.task, fields)

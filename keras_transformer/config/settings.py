"""The tables of a run's config. Where the paper gives a value, it is the default."""

import io
import re
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.section import Section

FORMAT_VERSION = 1
MAX_BEAM_SIZE = 256
MAX_TOKENS = 4096
MAX_INPUT_BYTES = 1_000_000
MAX_GLOSSARY_CHARACTERS = 50_000


class DataSettings(Section):
    dataset: Literal["demo", "multi30k"] | None = None
    dir: str | None = None
    source: str = Field(default="en", min_length=1)
    target: str = Field(default="de", min_length=1)
    train: str | list[str] = Field(default="train", min_length=1)
    validation: str | list[str] = "val"
    test: str | list[str] = "test"
    held_out_share: float = Field(default=0.01, ge=1e-6, le=0.25)
    encoding: str = "utf-8"
    source_column: str | PositiveInt | None = None
    target_column: str | PositiveInt | None = None
    header: bool | None = None
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n \x00]$')
    quoted: bool | None = None

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(f"Python knows no text encoding {encoding!r}") from None
        return encoding

    @model_validator(mode="after")
    def _names_a_corpus(self) -> "DataSettings":
        if self.dir is None and self.dataset is None:
            raise ValueError("no corpus is named. Set data.dir, or pass --data")
        if self.source == self.target:
            raise ValueError(f"source and target are both {self.source!r}")
        if self.source_column is not None and self.source_column == self.target_column:
            raise ValueError(f"source_column and target_column are both {self.source_column!r}")
        if self.train == self.validation:
            raise ValueError(f"train and validation are both {self.train!r}")
        return self

    @property
    def languages(self) -> str:
        return f"{self.source}-{self.target}"

    def read_from(self, location: str) -> "DataSettings":
        """A config that extends a recipe inherits its dataset's name, though it has other files."""
        dataset = self.dataset if self.dir is None else None
        return self.model_copy(update={"dataset": dataset, "dir": location})


class CleanSettings(Section):
    drop: list[Literal["length_ratio", "copy", "duplicate", "overlap"]] = Field(
        default=["length_ratio", "copy", "duplicate", "overlap"]
    )
    max_characters: PositiveInt = 2000
    max_length_ratio: float = Field(default=3.0, gt=1)
    max_dropped_share: float = Field(default=0.25, ge=0, le=1)


class VocabularySettings(Section):
    # 256 byte pieces and 4 special ones come before the first character.
    size: int = Field(default=37_000, ge=300, le=1_000_000)


class TrainSettings(Section):
    init_from: str | None = Field(default=None, min_length=1)
    max_steps: PositiveInt = 100_000
    batch_tokens: PositiveInt = 25_000
    device_tokens: PositiveInt = 4096
    max_length: int = Field(default=256, ge=2, le=MAX_TOKENS)
    warmup_steps: PositiveInt = 4000
    learning_rate: float | None = Field(default=None, gt=0)
    cooldown: float = Field(default=0.0, ge=0, le=1)
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: float = Field(default=0.0, ge=0, le=10)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    placeholder_share: float = Field(default=0.05, ge=0, le=0.5)
    adam_beta_1: float = Field(default=0.9, ge=0, lt=1)
    adam_beta_2: float = Field(default=0.98, ge=0, lt=1)
    adam_epsilon: float = Field(default=1e-9, gt=0)
    clip_norm: float | None = Field(default=None, gt=0)
    checkpoint_steps: PositiveInt = 1500
    average_checkpoints: PositiveInt = 5
    patience: NonNegativeInt = 0
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    xla: Literal["auto", "on", "off"] = "auto"
    seed: int = Field(default=1, ge=0, lt=2**31)


class DecodeSettings(Section):
    beam_size: int = Field(default=4, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = Field(default=0.6, ge=0, le=10)
    max_extra_tokens: int = Field(default=50, ge=0, le=1024)
    max_input_bytes: int = Field(default=20_000, ge=1, le=MAX_INPUT_BYTES)
    max_sentence_tokens: int | None = Field(default=None, ge=8, le=MAX_TOKENS)
    split_sentences: bool = True
    source_language: str | None = None
    protect_spans: bool = True
    glossary: dict[str, str] = Field(default={})

    @field_validator("glossary")
    @classmethod
    def _terms_are_plain_text(cls, glossary: dict[str, str]) -> dict[str, str]:
        for source, target in glossary.items():
            if not all(term and term == term.strip() for term in (source, target)):
                raise ValueError(f"{source!r} = {target!r} is empty, or has space around it")
            if not re.sub("[\xa0\u202f\u200c\u200d]", "", source + target).isprintable():
                raise ValueError(f"{source!r} = {target!r} has a control character or line break")
        if sum(map(len, glossary)) > MAX_GLOSSARY_CHARACTERS:
            raise ValueError(f"its source terms have over {MAX_GLOSSARY_CHARACTERS:,} characters")
        return glossary


class _Floors(Section):
    """One for each task's metric."""

    min_bleu: float = Field(default=0.0, ge=0, le=100)
    min_f1: float = Field(default=0.0, ge=0, le=100)


class ValidationSet(_Floors):
    path: str = Field(min_length=1)


class GateSettings(_Floors):
    max_drop: float = Field(default=0.0, ge=0, le=100)
    require_gain: bool = False
    max_fault_rise: float = Field(default=0.0, ge=0, le=1)
    sets: dict[str, ValidationSet] = Field(default={})

    @field_validator("sets")
    @classmethod
    def _names_are_free(cls, sets: dict[str, ValidationSet]) -> dict[str, ValidationSet]:
        for name in sets:
            if not re.fullmatch(r"[\w-]{1,40}", name) or name in ("train", "validation", "test"):
                raise ValueError(
                    f"{name!r} cannot name a set. Use up to 40 letters, digits, - and _, "
                    "other than train, validation and test"
                )
        return sets

    def floors(self, metric: str) -> dict[str, tuple[str, float]]:
        """For `validation` and each named set: the setting's name, and its value."""
        key = f"min_{metric}"
        named = {
            name: (f"gate.sets.{name}.{key}", getattr(each, key))
            for name, each in self.sets.items()
        }
        return {"validation": (f"gate.{key}", getattr(self, key)), **named}


BeamComponent = Literal["CorpusExampleGen", "StatisticsGen", "Tokenize", "BleuEvaluator"]


class PipelineSettings(Section):
    keep_runs: PositiveInt = 5
    beam_options: list[str] = Field(default=[])
    component_beam_options: dict[BeamComponent, list[str]] = Field(default={})


class Config(Section):
    format_version: Literal[1] = 1
    task: str = "translation"
    data: DataSettings
    clean: CleanSettings = CleanSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    model: Architecture = Architecture()
    train: TrainSettings = TrainSettings()
    decode: DecodeSettings = DecodeSettings()
    gate: GateSettings = GateSettings()
    pipeline: PipelineSettings = PipelineSettings()

    @model_validator(mode="after")
    def _positions_cover_the_data(self) -> "Config":
        limit = self.model.position_limit
        if limit is not None and self.train.max_length > limit:
            raise ValueError(
                f"train.max_length = {self.train.max_length} is more than "
                f"model.max_positions = {limit}"
            )
        return self

    @model_validator(mode="after")
    def _placeholders_are_learned(self) -> "Config":
        needs = (
            "glossary" if self.decode.glossary else self.decode.protect_spans and "protect_spans"
        )
        if needs and not self.train.placeholder_share:
            raise ValueError(
                f"decode.{needs} needs a model that has learned placeholders, and "
                "train.placeholder_share is 0. Change one of them"
            )
        return self

    def setting(self, name: str) -> Any:
        """By "table.key", with the width that a head has when the config names none."""
        table, _, key = name.partition(".")
        value = dict(getattr(self, table)).get(key)
        if name in ("model.d_k", "model.d_v"):
            return value or self.model.d_model // self.model.heads
        return value

    def decode_with_language(self) -> DecodeSettings:
        language = self.decode.source_language or self.data.source
        return self.decode.model_copy(update={"source_language": language})

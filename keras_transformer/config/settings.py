"""The tables of a run's config. Where the paper gives a value, it is the default.

`make docs` writes docs/reference/config.md from the text under each key.
"""

import io
import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, get_args

import re2
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.database import Database
from keras_transformer.config.languages import Languages
from keras_transformer.config.section import Section
from keras_transformer.config.user_code import FunctionName
from keras_transformer.errors import InputError
from keras_transformer.storage.files import absolute
from keras_transformer.storage.object_store import split_address
from keras_transformer.storage.workdir import Places

FORMAT_VERSION = 1
MAX_BEAM_SIZE = 256
MAX_TOKENS = 4096
MAX_INPUT_BYTES = 1_000_000
MAX_GLOSSARY_CHARACTERS = 50_000
MAX_PATTERNS = 20
MIN_VOCABULARY_SIZE = 300
SPAN = re.compile(r"\{SPAN(?::([1-9]|1[0-8]))?\}")  # As in TFX, it may give the number of digits.


def _names_a_function(name: str) -> str:
    FunctionName.parse(name)
    return name


def _names_a_place(place: str) -> str:
    if "://" in place:
        try:
            return "/".join(split_address(place)).rstrip("/")
        except InputError as error:
            raise ValueError(str(error).rstrip(".").replace("An address", "an address")) from None
    return place


def _names_a_database(address: str) -> str:
    Database.parse(address)
    return address


Place = Annotated[str, Field(min_length=1), AfterValidator(_names_a_place)]
UserFunction = Annotated[str, AfterValidator(_names_a_function)]


class ReaderSettings(Section):
    """How files of pairs are read."""

    encoding: str | dict[str, str] = "utf-8"
    """Any text encoding that Python knows, or one for each file, as in
    `{ "train.csv" = "cp1252" }`. A name may have a `*`. The first that fits counts, and other files
    are UTF-8."""
    source_column: str | PositiveInt | None = None
    """The source's column or key, by name, or in TSV and CSV by number, from 1."""
    target_column: str | PositiveInt | None = None
    """The same for the target."""
    header: bool | None = None
    """Whether the first row of a TSV or CSV file is a header, where its names do not tell."""
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n \x00]$')
    """The character between cells; a tab for TSV, and found by itself for CSV."""
    quoted: bool | None = None
    """Whether quotes enclose cells; true for CSV and false for TSV."""
    skip_malformed: bool = False
    """Whether a row that [cannot be read](formats.md#malformed-rows) is dropped and
    counted. If not, it stops the run."""

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, encoding: str | dict[str, str]) -> str | dict[str, str]:
        for name in [encoding] if isinstance(encoding, str) else encoding.values():
            try:
                io.TextIOWrapper(io.BytesIO(), name)
            except LookupError:
                raise ValueError(f"Python knows no text encoding {name!r}") from None
        return encoding

    @model_validator(mode="after")
    def _columns_differ(self) -> "ReaderSettings":
        if self.source_column is not None and self.source_column == self.target_column:
            raise ValueError(f"source_column and target_column are both {self.source_column!r}")
        return self

    def encoding_of(self, path: str) -> str:
        if isinstance(self.encoding, str):
            return self.encoding
        return self.encoding.get(self.encoding_rule(path), "utf-8")

    def encoding_rule(self, path: str) -> str:
        """The first name in a table of encodings that fits. Empty if none does."""
        for name in self.encoding if isinstance(self.encoding, dict) else ():
            if re.search(rf"(?:^|/){'[^/]*'.join(map(re.escape, name.split('*')))}$", path):
                return name
        return ""


class CorpusSettings(ReaderSettings):
    path: str = Field(min_length=1)
    weight: float | None = Field(default=None, ge=0.001, le=1000)
    skip_spans: list[NonNegativeInt] = Field(default=[])

    @model_validator(mode="after")
    def _has_the_span_it_needs(self) -> "CorpusSettings":
        if self.path.count("{SPAN") != len(SPAN.findall(self.path)[:1]):
            raise ValueError("path may have one {SPAN}, or one with a width, as in {SPAN:3}")
        if self.skip_spans and not SPAN.search(self.path):
            raise ValueError("skip_spans needs a path with {SPAN}")
        return self


def _require_free_names(names: Iterable[str], kind: str) -> None:
    """They become parts of files' names."""
    for name in names:
        if not re.fullmatch(r"[\w-]{1,40}", name) or name in ("train", "validation", "test"):
            raise ValueError(
                f"{name!r} cannot name a {kind}. Use up to 40 letters, digits, - and _, "
                "other than train, validation and test"
            )


class DataSettings(ReaderSettings):
    dataset: Literal["demo", "multi30k"] | None = None
    """`demo` or `multi30k`; generated or downloaded when there is no `dir`."""
    dir: str | None = Field(default=None, min_length=1)
    """The corpus's folder, or its one file. With a file, any names in `validation` and `test` are
    looked for beside it."""
    source: str = Field(default="en", min_length=1)
    """The source language: its files' suffix, or its column's name."""
    target: str = Field(default="de", min_length=1)
    """The same for the target."""
    train: str | list[str] = Field(default="train", min_length=1)
    """The name of the training files, or a list of names."""
    validation: str | list[str] = "val"
    """The same for the files that early stopping and the gate use. If there are none of the default
    name, the split is cut from the training pairs."""
    test: str | list[str] = "test"
    """The same for the files that are only reported. With the default name they are optional; `""`
    means none."""
    held_out_share: float = Field(default=0.01, ge=1e-6, le=0.25)
    """The share of sources that is cut for validation, and again for test."""
    corpora: dict[str, CorpusSettings] = Field(default={})
    """Further training corpora to [mix in](../guides/corpora.md#mix-corpora), by name. Each has a
    `path`, and may have a `weight` and its own keys from `encoding` to `skip_malformed`. One may
    arrive in [spans](../guides/corrections.md#for-good), and leave some out by `skip_spans`."""

    @field_validator("corpora")
    @classmethod
    def _names_are_free(cls, corpora: dict[str, CorpusSettings]) -> dict[str, CorpusSettings]:
        _require_free_names(corpora, "corpus")
        if sum(bool(SPAN.search(each.path)) for each in corpora.values()) > 1:
            raise ValueError("only one corpus may have {SPAN}. Its path may also have a *")
        return corpora

    @model_validator(mode="after")
    def _names_a_corpus(self) -> "DataSettings":
        if self.dir is None and self.dataset is None:
            if not self.corpora:
                raise ValueError("no corpus is named. Set data.dir, or pass --data")
            for split in ("train", "validation", "test"):
                if getattr(self, split) not in ("", DataSettings.model_fields[split].default):
                    raise ValueError(f"{split} names files in data.dir, which is not set")
        for key in ("dir", "train", "validation", "test"):
            if "{SPAN" in str(getattr(self, key)):
                raise ValueError(f"{key} has {{SPAN}}, which only a path in data.corpora may")
        if self.source == self.target:
            raise ValueError(f"source and target are both {self.source!r}")
        if self.train == self.validation:
            raise ValueError(f"train and validation are both {self.train!r}")
        return self

    @property
    def languages(self) -> Languages:
        return Languages(self.source, self.target)

    @property
    def weights(self) -> dict[str, float]:
        """Of the corpora that have one."""
        return {name: each.weight for name, each in self.corpora.items() if each.weight}

    @property
    def span_corpus(self) -> str | None:
        """The name of the corpus that arrives in spans."""
        return next((name for name, each in self.corpora.items() if SPAN.search(each.path)), None)

    def skipping(self, spans: Iterable[int]) -> "DataSettings":
        if not (name := self.span_corpus):
            return self
        skipped = sorted({*self.corpora[name].skip_spans, *spans})
        corpus = self.corpora[name].model_copy(update={"skip_spans": skipped})
        return self.model_copy(update={"corpora": self.corpora | {name: corpus}})

    def for_corpus(self, name: str) -> "DataSettings":
        """With that corpus's own reader settings."""
        own = self.corpora[name].model_dump(include=set(ReaderSettings.model_fields))
        return self.model_copy(update=own)

    def read_from(self, location: str) -> "DataSettings":
        """A config that extends a recipe inherits its dataset's name, though it has other files."""
        dataset = self.dataset if self.dir is None else None
        return self.model_copy(update={"dataset": dataset, "dir": location or None})


Reason = Literal[
    "length_ratio",
    "copy",
    "duplicate",
    "overlap",
    "language",
    "misaligned",
    "mojibake",
    "near_duplicate",
]


class CleanSettings(Section):
    drop: list[Reason] = Field(default=["length_ratio", "copy", "duplicate", "overlap"])
    """The [reasons](../guides/corpora.md#cleaning) for which a pair is dropped, beside being
    empty or too long."""
    max_characters: PositiveInt = 2000
    """On either side."""
    max_length_ratio: float = Field(default=3.0, gt=1)
    """Of the longer side to the shorter, in UTF-8 bytes plus 10."""
    max_dropped_share: float = Field(default=0.25, ge=0, le=1)
    """Dropping more of the pairs stops the run."""


class VocabularySettings(Section):
    size: int = Field(default=37_000, ge=MIN_VOCABULARY_SIZE, le=1_000_000)
    """The most pieces, for both languages together; 260 are bytes and markers. Not with
    `train.init_from`."""


class TrainSettings(Section):
    later_keys: ClassVar[tuple[str, ...]] = (
        *("base_share", "freeze_embeddings", "callbacks", "incremental"),
    )

    init_from: str | None = Field(default=None, min_length=1)
    """The model to [fine-tune](../guides/pretrained.md): `hf://OWNER/NAME`, a folder of a Marian or
    T5 model, a SavedModel, or a work folder. It brings `[model]` and the vocabulary."""
    incremental: bool = False
    """Whether a run starts from the served version, if there is one, and learns the
    [spans](../guides/corrections.md#for-good) that are new to it."""
    base_share: float = Field(default=0.0, ge=0, lt=1)
    """The final weights move this share of the way back to those of `init_from`, so that the model
    [forgets less](../guides/pretrained.md#guard-against-forgetting)."""
    freeze_embeddings: bool = False
    """Whether the pieces of `init_from` keep their embeddings and output rows. Added pieces still
    learn theirs."""
    max_steps: NonNegativeInt = 100_000
    """Updates. With 0, the model of `init_from` is gated and released as it is."""
    batch_tokens: PositiveInt = 25_000
    """Tokens a side in one update, padding included, over all devices."""
    device_tokens: PositiveInt = 4096
    """Tokens that one device runs at once; gradients accumulate beyond it. Lower it to save
    memory."""
    max_length: int = Field(default=256, ge=2, le=MAX_TOKENS)
    """Pairs with more tokens on a side are left out of training, and counted; at most 4,096."""
    warmup_steps: PositiveInt = 4000
    """Steps until the rate peaks."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak rate; `(d_model · warmup_steps)^-0.5` if unset."""
    cooldown: float = Field(default=0.0, ge=0, le=1)
    """Over this last share of `max_steps`, the rate is scaled down in a line to 0."""
    optimizer: Literal["adam", "muon"] = "adam"
    """`"muon"` is Muon (Jordan et al., 2024) for the layers' matrices and Adam for the rest, at
    one rate."""
    weight_decay: float = Field(default=0.0, ge=0, le=10)
    """Each update shrinks the layers' matrices by this times the rate."""
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    """Share of probability spread over the vocabulary."""
    consistency: float = Field(default=0.0, ge=0, le=10)
    """Above 0, each pair runs twice with different dropout, and each pass also learns the other's
    predictions, with this weight; at most 10. It is a variant of R-Drop (Liang et al., 2021), and
    doubles a step's work. It needs `model.dropout`."""
    placeholder_share: float = Field(default=0.05, ge=0, le=0.5)
    """Share of pairs in which up to four aligned words are replaced by
    [placeholders](text.md#spans), so that the model learns to carry them over; at
    most 0.5."""
    adam_beta_1: float = Field(default=0.9, ge=0, lt=1)
    """Adam's β₁."""
    adam_beta_2: float = Field(default=0.98, ge=0, lt=1)
    """Adam's β₂."""
    adam_epsilon: float = Field(default=1e-9, gt=0)
    """Adam's ε."""
    clip_norm: float | None = Field(default=None, gt=0)
    """The largest norm of an update's gradient; no clipping if unset."""
    checkpoint_steps: PositiveInt = 1500
    """Steps between validations, each of which saves a checkpoint."""
    average_checkpoints: PositiveInt = 5
    """The final model is the mean of this many last checkpoints, unless the best single one scores
    higher."""
    patience: NonNegativeInt = 0
    """Stops after this many checkpoints without a better `gate.metric`; 0 never stops early."""
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    """`"float32"`, `"mixed_bfloat16"`, or `"mixed_float16"` with loss scaling. `auto` takes
    bfloat16 on CPUs with `avx512_bf16` or `amx_bf16` and on GPUs of compute capability 8.0 or more,
    and float16 on GPUs from 7.0, but not from a pretrained T5, which overflows in it."""
    xla: Literal["auto", "on", "off"] = "auto"
    """`"on"` or `"off"`; `auto` is on for GPUs. Lengths are then rounded up, so that each
    device compiles at most 20 shapes for 256 tokens."""
    seed: int = Field(default=1, ge=0, lt=2**31)
    """For the initial weights, the order of batches, and dropout."""
    callbacks: UserFunction | None = None
    """A function that returns [Keras callbacks](../guides/extending.md#keras-callbacks), as
    `"MODULE:FUNCTION"`."""


class AugmentSettings(Section):
    """Shares of the training pairs, drawn anew in each epoch. A pair gets one change at most."""

    upper_case: float = Field(default=0.0, ge=0, le=0.1)
    """Both sides are put in upper case."""
    title_case: float = Field(default=0.0, ge=0, le=0.1)
    """Each word of the source gets a capital."""
    typos: float = Field(default=0.0, ge=0, le=0.1)
    """One word of the source has a letter dropped, doubled, or swapped with the next."""
    single_words: float = Field(default=0.0, ge=0, le=0.1)
    """The pair is cut down to one word and its translation, as on a button or in a menu."""
    terms: float = Field(default=0.0, ge=0, le=0.1)
    """A source word is replaced by its translation, as a [glossary's](text.md#terms) terms
    are, so that the model learns to take it over."""


SyntheticName = Literal["back_translation", "distillation"]
SYNTHETIC_NAMES: tuple[SyntheticName, ...] = get_args(SyntheticName)


class BackTranslationSettings(Section):
    text: str | list[str] = Field(default=[])
    """The [files](formats.md#monolingual-text) of target-language text, or a list of
    such names. A name may have a `*`. With none, or `[]`, nothing is back-translated."""
    model: str | None = None
    """The model that translates from target to source, named as in `train.init_from`. If unset or
    `""`, it is trained on the real pairs, with this config's `[model]` and `[train]`."""
    reverse_steps: PositiveInt | None = None
    """The updates of that training; `train.max_steps` if unset."""
    beam_size: int = Field(default=1, ge=1, le=MAX_BEAM_SIZE)
    """Of the reverse model's search."""
    weight: float | None = Field(default=None, ge=0.001, le=1000)
    """The pairs' relative share of training tokens, as for one of `data.corpora`. If unset, they
    count by their size, up to twice the other pairs that have no weight."""


class DistillationSettings(Section):
    teacher: str | None = None
    """The model that [translates](../guides/better-data.md#distil) the training sources and `text`,
    named as in `train.init_from`. With none, or `""`, nothing is distilled."""
    text: str | list[str] = Field(default=[])
    """Files of further source-language text, as in `back_translation.text`."""
    beam_size: int | None = Field(default=None, ge=1, le=MAX_BEAM_SIZE)
    """Of the teacher's search; its own if unset."""
    weight: float | None = Field(default=None, ge=0.001, le=1000)
    """The pairs' relative share of training tokens. If unset, they count by their size."""

    @property
    def model(self) -> str | None:
        return self.teacher


class DecodeSettings(Section):
    later_keys: ClassVar[tuple[str, ...]] = ("patterns", "target_language")

    beam_size: int = Field(default=4, ge=1, le=MAX_BEAM_SIZE)
    """1 is greedy; at most 256. Attention's cost grows with its square, which shows above about
    100."""
    length_penalty: float = Field(default=0.6, ge=0, le=10)
    """α in `((5 + length) / 6)^α`."""
    max_extra_tokens: int = Field(default=50, ge=0, le=1024)
    """How much longer than its source a translation may be."""
    max_input_bytes: int = Field(default=20_000, ge=1, le=MAX_INPUT_BYTES)
    """A longer row gets an error; at most 1,000,000."""
    max_sentence_tokens: int | None = Field(default=None, ge=8, le=MAX_TOKENS)
    """A longer sentence is translated in parts. If unset, the longest source of the first 200,000
    training pairs, and at least 32; from Python, 256."""
    split_sentences: bool = True
    """Whether punctuation ends a sentence. A line break always does."""
    source_language: str | None = None
    """Whose abbreviations end no sentence, and whose notation numbers are read in; `data.source`
    if unset, and English from Python."""
    target_language: str | None = None
    """Whose letters and notation for numbers a translation gets; `data.target` if unset, and none
    from Python."""
    protect_spans: bool = True
    """Whether [markup](text.md#spans), addresses and numbers are kept."""
    patterns: list[str] = Field(default=[], max_length=MAX_PATTERNS)
    """Further placeholders to keep, as up to 20 regular expressions in RE2's syntax."""
    glossary: dict[str, str] = Field(default={})
    """Source terms, each with the target term that it must become, as a table or as the path of
    [a file](text.md#terms); 50,000 characters of source terms at most."""

    @field_validator("patterns")
    @classmethod
    def _patterns_suit_the_graph(cls, patterns: list[str]) -> list[str]:
        options = re2.Options()
        options.log_errors = False
        for pattern in patterns:
            try:
                re2.compile(f"(?:{re2.compile(pattern, options).pattern})", options)
            except re2.error as error:
                raise ValueError(f"RE2 refuses {pattern!r}: {error.args[0].decode()}") from None
            if re2.fullmatch(pattern, ""):
                raise ValueError(f"{pattern!r} matches the empty text")
            if re.search(r"(?<!\\)(?:\\\\)*\\C", pattern):
                raise ValueError(f"{pattern!r} has \\C, which can cut a character in two")
        return patterns

    @model_validator(mode="after")
    def _patterns_are_used(self) -> "DecodeSettings":
        if self.patterns and not self.protect_spans:
            raise ValueError("patterns does nothing while protect_spans is false")
        return self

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


class ExportSettings(Section):
    quantize: Literal["int8"] | None = None
    """`"int8"`: the SavedModel [multiplies in integers](saved_model.md#int8), on x86-64 processors.
    If unset, it computes in float32."""
    ctranslate2: Literal["int8", "float32"] | None = None
    """`"int8"` or `"float32"`: each version also holds a
    [CTranslate2 model](../guides/serving.md#ctranslate2) with such weights, which the gate scores
    too. If unset, it holds none."""


class _Floors(Section):
    """One for each metric."""

    min_bleu: float = Field(default=0.0, ge=0, le=100)
    """The least validation BLEU that is released."""
    min_chrf: float = Field(default=0.0, ge=0, le=100)
    """The same for chrF."""
    min_f1: float = Field(default=0.0, ge=0, le=100)
    """The same for a parser's F1. The other task's floor is an error."""


class ValidationSet(_Floors):
    path: str = Field(min_length=1)


BleuTokenizer = Literal["13a", "intl", "char", "zh", "ja-mecab", "ko-mecab", "none"]


class GateSettings(_Floors):
    metric: Literal["bleu", "chrf"] | None = None
    """`"bleu"` or `"chrf"`: what the gate goes by first, and what chooses checkpoints and stops
    training early. BLEU if unset; a parser has only F1."""
    tokenizer: BleuTokenizer | None = None
    """sacreBLEU's tokenizer for BLEU: `"13a"`, `"intl"`, `"char"`, `"zh"`, `"ja-mecab"`,
    `"ko-mecab"` or `"none"`. If unset, it [follows the target](gate.md#metrics)."""
    max_drop: float = Field(default=0.0, ge=0, le=100)
    """How far below the served model's score a release may be, in points of each metric."""
    require_gain: bool = False
    """Whether a release must beat the served model with p < 0.05."""
    max_regression: float = Field(default=1.0, ge=0, le=100)
    """How far the deciding score may fall on each of `sets`, and on the
    [sets of earlier versions](gate.md#what-the-gate-remembers)."""
    retired_sets: list[str] = Field(default=[])
    """The sets of earlier versions that no longer count, by the names that `versions` lists."""
    min_sentences: PositiveInt = 100
    """The fewest that may decide against a served or a base model. A smaller validation split is
    [filled up](gate.md#evidence) from the training pairs."""
    max_fault_rise: float | None = Field(default=None, ge=0, le=1)
    """By what share of a set the outputs with each [fault](gate.md#faults) may rise,
    and may exceed that fault's ceiling. If unset, they may rise as far as chance explains."""
    max_ctranslate2_drop: float = Field(default=1.0, ge=0, le=100)
    """How far below the SavedModel's score that of `export.ctranslate2` may be, in points of each
    metric."""
    max_quantization_drop: float = Field(default=0.5, ge=0, le=100)
    """How far below its float32 weights' score that of an int8 SavedModel may be, in points of
    each metric."""
    sets: dict[str, ValidationSet] = Field(default={})
    """Further validation sets, by name, each with a `path` and floors as above."""

    @field_validator("sets")
    @classmethod
    def _names_are_free(cls, sets: dict[str, ValidationSet]) -> dict[str, ValidationSet]:
        _require_free_names(sets, "set")
        return sets

    def floors(self, metric: str) -> dict[str, tuple[str, float]]:
        """For `validation` and each named set: the setting's name, and its value, or 0 for none."""
        key = f"min_{metric}"
        named = {
            name: (f"gate.sets.{name}.{key}", getattr(each, key, 0.0))
            for name, each in self.sets.items()
        }
        return {"validation": (f"gate.{key}", getattr(self, key, 0.0)), **named}


class ReleaseSettings(Section):
    directory: Place | None = None
    """The folder, or the `s3://` or `gs://` address, that [holds the
    versions](../guides/scaling.md#a-bucket); `<workdir>/serving` if unset."""
    canary: bool = False
    """Whether a model that passes is published as a [canary](../guides/releases.md#canaries),
    beside the served one, until `promote`."""


BeamComponent = Literal[
    "CorpusExampleGen", "StatisticsGen", "BackTranslator", "Distiller", "Tokenize", "BleuEvaluator"
]


class PipelineSettings(Section):
    customize: UserFunction | None = None
    """A function that [adds components](../guides/extending.md), as `"MODULE:FUNCTION"`. The module
    is beside the config, in the current folder, or installed."""
    root: Place | None = None
    """The folder or address for artifacts, checkpoints and TensorBoard's logs; the work folder if
    unset."""
    metadata: Annotated[str, AfterValidator(_names_a_database)] | None = None
    """ML Metadata's [database](../guides/scaling.md#a-database), as `mysql://USER@HOST/NAME` or
    `postgresql://USER@HOST/NAME`; SQLite in the work folder if unset."""
    keep_runs: PositiveInt = 5
    """How many runs keep their [artifacts and checkpoints](pipeline.md#what-is-deleted)."""
    beam_options: list[str] = Field(default=[])
    """Beam's pipeline options, for every Beam component."""
    component_beam_options: dict[BeamComponent, list[str]] = Field(default={})
    """More of them for `CorpusExampleGen`, `StatisticsGen`, `BackTranslator`, `Distiller`,
    `Tokenize` or `BleuEvaluator`. A sweep's `ValidationScorer` takes the last one's."""


class Config(Section):
    format_version: Literal[1] = 1
    task: str = "translation"
    data: DataSettings
    clean: CleanSettings = CleanSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    model: Architecture = Architecture()
    train: TrainSettings = TrainSettings()
    augment: AugmentSettings = AugmentSettings()
    back_translation: BackTranslationSettings = BackTranslationSettings()
    distillation: DistillationSettings = DistillationSettings()
    decode: DecodeSettings = DecodeSettings()
    export: ExportSettings = ExportSettings()
    gate: GateSettings = GateSettings()
    release: ReleaseSettings = ReleaseSettings()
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
    def _has_the_base_model_it_needs(self) -> "Config":
        if not (self.train.max_steps or self.train.init_from):
            raise ValueError(
                "train.max_steps = 0 needs a model to start from. "
                "Set train.init_from, as in hf://google-t5/t5-small"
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

    @model_validator(mode="after")
    def _can_make_its_synthetic_pairs(self) -> "Config":
        if self.back_translation.text and self.train.init_from and not self.back_translation.model:
            raise ValueError(
                "train.init_from translates one way, so no reverse model can start from it. "
                "Set back_translation.model"
            )
        for name in self.synthetic:
            if name in self.data.corpora:
                raise ValueError(f"[{name}] names its own pairs so. Rename data.corpora.{name}")
        return self

    @property
    def synthetic(self) -> dict[SyntheticName, BackTranslationSettings | DistillationSettings]:
        """The tables that are in use. Each gives a corpus of its name."""
        in_use = {
            "back_translation": self.back_translation.text,
            "distillation": self.distillation.teacher,
        }
        return {name: getattr(self, name) for name in SYNTHETIC_NAMES if in_use[name]}

    @property
    def places(self) -> Places:
        """With full paths, which hold from any folder."""
        runs, serving = (
            each and absolute(each) for each in (self.pipeline.root, self.release.directory)
        )
        return Places(runs, serving, self.pipeline.metadata)

    @property
    def trains_from_base(self) -> bool:
        """Without a step of training, the model of `init_from` is itself the candidate."""
        return bool(self.train.init_from and self.train.max_steps)

    @property
    def corpus_weights(self) -> dict[str, float]:
        """Of the corpora that have one, real or synthetic."""
        tables = self.synthetic.items()
        weights = self.data.weights | {name: each.weight for name, each in tables if each.weight}
        new_spans = self.train.incremental and self.data.span_corpus
        return {new_spans: 1.0} | weights if new_spans else weights

    def setting(self, name: str) -> Any:
        """By "table.key", with the depth or head width that applies if the config names none."""
        table, _, key = name.partition(".")
        value = dict(getattr(self, table)).get(key)
        if name in ("model.d_k", "model.d_v"):
            return value or self.model.d_model // self.model.heads
        if name in ("model.encoder_layers", "model.decoder_layers"):
            return value or self.model.layers
        return value

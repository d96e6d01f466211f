"""A setting takes effect, or is refused by name. One that was only inherited is dropped."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from more_itertools import ilen

from keras_transformer.config.problems import ConfigSource, Key
from keras_transformer.config.section import Section
from keras_transformer.config.settings import (
    AugmentSettings,
    BackTranslationSettings,
    Config,
    DistillationSettings,
    ReaderSettings,
    TrainSettings,
)
from keras_transformer.data.cleaning.classifier import MIN_SAMPLE
from keras_transformer.data.cleaning.language import known_language
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input
from keras_transformer.data.reading.datasets import TEST_NAMES
from keras_transformer.data.reading.formats import format_of
from keras_transformer.errors import InputError
from keras_transformer.tasks import TASKS

_SYNTHETIC_TABLES: dict[str, tuple[type[Section], str, str]] = {
    "back_translation": (BackTranslationSettings, "text", "BackTranslator"),
    "distillation": (DistillationSettings, "teacher", "Distiller"),
}
# They say how a model is made, and so have no effect on one that was made elsewhere.
MODEL_TABLES = "vocabulary", "model", "train", "augment", *_SYNTHETIC_TABLES, "decode"
_WITHOUT_TRAINING = "init_from", "max_steps", "max_length"  # All that counts of `[train]` then.
_GATE_RULES = (
    *("max_drop", "require_gain", "max_regression", "max_fault_rise"),
    *("max_ctranslate2_drop", "max_quantization_drop"),
)


class Unused(NamedTuple):
    names: Iterable[str]
    why: str  # Follows "NAME has no effect".
    # The setting that is the cause. If a later source sets it, the others are reset, not refused.
    switch: str = ""
    item: str = ""  # If it is only this item of a list or table that has no effect.


def without_unused(
    config: Config, sources: Sequence[ConfigSource], unused: Iterable[Unused]
) -> Config:
    """Refuses those that the user wrote, unless they ask for nothing. Resets the others."""
    for each in list(unused):
        for name in each.names:
            key = tuple(name.split("."))
            value, default = _value(config, key), _default(config, key)
            if value in (default, None) and not each.item:
                continue
            if value is not False:
                _refuse_if_written(sources, name, each)
            if each.item:
                default = _without(value, each.item)
            if key[0] != "model":  # A model's id and its checkpoints go by all of that table.
                config = _with_value(config, key, default)
    return config


def unused_in_config(config: Config) -> Iterator[Unused]:
    task, data, model, train = TASKS[config.task], config.data, config.model, config.train
    other_metrics = {key for each in TASKS.values() for key in each.metric_keys}
    floors = _floors(config, sorted(other_metrics - set(task.metric_keys)))
    yield Unused([*task.unused_settings, *floors], f"for task = {task.name!r}", "task")

    if not data.span_corpus:
        yield Unused(["train.incremental"], "unless a path in data.corpora has {SPAN}")
    if not (train.init_from or (train.incremental and data.span_corpus)):
        yield Unused(["train.base_share", "train.freeze_embeddings"], "without train.init_from")
    weights = [f"data.corpora.{name}.weight" for name in data.corpora]
    if not train.max_steps:
        names = [*_keys("train", TrainSettings, _WITHOUT_TRAINING), "model.dropout", *weights]
        names += _keys("augment", AugmentSettings)
        for table, (section, *_) in _SYNTHETIC_TABLES.items():
            names += _keys(table, section)
        yield Unused(names, "while train.max_steps is 0", "train.max_steps")
    if len(weights) == 1 and not (
        data.dir or data.dataset or config.synthetic or train.incremental
    ):
        yield Unused(weights, "on the only corpus")
    for table, (section, switch, component) in _SYNTHETIC_TABLES.items():
        if table not in config.synthetic:
            switch = f"{table}.{switch}"
            names = [name for name in _keys(table, section) if name != switch]
            yield Unused(names, f"without {switch}", switch)
            if component in config.pipeline.component_beam_options:
                names = ["pipeline.component_beam_options"]
                yield Unused(names, f"without {switch}", switch, component)

    # Each setting, the one that it depends on, whether that leaves it unused, and why.
    for name, switch, holds, why in (
        ("data.dataset", "data.dir", data.dir, "with data.dir"),
        ("data.train", "data.dir", format_of(data.dir or ""), "where data.dir is one file"),
        (
            "clean.max_length_ratio",
            "clean.drop",
            "length_ratio" not in config.clean.drop,
            'unless clean.drop has "length_ratio"',
        ),
        (
            "model.layers",
            "model.decoder_layers",
            model.encoder_layers and model.decoder_layers,
            "beside model.encoder_layers and model.decoder_layers",
        ),
        (
            "model.max_positions",
            "model.positions",
            model.positions != "learned",
            'unless model.positions is "learned"',
        ),
        ("train.consistency", "model.dropout", not model.dropout, "while model.dropout is 0"),
        (
            "back_translation.reverse_steps",
            "back_translation.model",
            config.back_translation.model,
            "with back_translation.model, which is not trained",
        ),
        (
            "decode.source_language",
            "decode.split_sentences",
            not (config.decode.split_sentences or config.decode.protect_spans),
            "while decode.split_sentences and decode.protect_spans are false",
        ),
        (
            "gate.max_ctranslate2_drop",
            "export.ctranslate2",
            not config.export.ctranslate2,
            "without export.ctranslate2",
        ),
        (
            "gate.max_quantization_drop",
            "export.quantize",
            not config.export.quantize,
            "without export.quantize",
        ),
    ):
        if holds:
            yield Unused([name], why, switch)


def unused_in_files(
    config: Config, files: CorpusFiles, others: Sequence[Input]
) -> Iterator[Unused]:
    """`others` are the further validation sets and the monolingual text."""
    data, drop = config.data, config.clean.drop
    tables = {
        "data": [text for text in (*files.inputs, *others) if text.corpus not in data.corpora]
    }
    for name in data.corpora:
        tables[f"data.corpora.{name}"] = [text for text in files.inputs if text.corpus == name]
    for table, inputs in tables.items():
        heeded = {key for text in inputs for key in text.format.settings}
        why = f"on {inputs[0].paths[0]}, or any other file that [{table}] is for" if inputs else ""
        why = why or "on data.corpora, which each have their own"
        yield Unused(_keys(table, ReaderSettings, heeded), why)
        if "encoding" in heeded and isinstance(encodings := inputs[0].settings.encoding, dict):
            texts = (text for text in inputs if "encoding" in text.format.settings)
            fitting = {text.settings.encoding_rule(path) for text in texts for path in text.paths}
            for pattern in (each for each in encodings if each not in fitting):
                why = "on any file: none is read by that name, in an encoding that can be set"
                yield Unused([f"{table}.encoding"], why, item=pattern)
    if not (files.cut or data.span_corpus):
        yield Unused(["data.held_out_share"], "where validation has files of its own")
    if "language" in drop and not any(map(known_language, data.languages)):
        why = f"on {data.source} and {data.target}, which name no language that can be identified"
        yield Unused(["clean.drop"], why, item="language")
    rows = chain.from_iterable(text.rows() for text in files.inputs if text.split == "train")
    if "misaligned" in drop and ilen(islice(rows, MIN_SAMPLE)) < MIN_SAMPLE:
        yield Unused(["clean.drop"], f"on fewer than {MIN_SAMPLE} pairs", item="misaligned")


def without_settings_unused_by(
    config: Config, sources: Sequence[ConfigSource], command: str
) -> Config:
    """One file serves every command, so only what was typed for this one is refused."""
    if command == "release":
        return _without_model_tables(config, sources)
    metrics = TASKS[config.task].metric_keys
    releasing = [
        *_floors(config, metrics),
        *(f"gate.{key}" for key in _GATE_RULES),
        "release.canary",
        "pipeline.customize",
    ]
    elsewhere = ["pipeline.root", "pipeline.metadata"]
    names = {
        "train": [
            *releasing,
            *elsewhere,
            "pipeline.beam_options",
            "pipeline.component_beam_options",
        ],
        "sweep": [*releasing, *elsewhere, "export.ctranslate2", "pipeline.keep_runs"],
        "compile": ["pipeline.keep_runs", *elsewhere[1:]],
    }.get(command, [])
    typed = [source for source in sources if source.is_option]
    return without_unused(config, typed, [Unused(names, f"on `{command}`")])


def _without_model_tables(config: Config, sources: Sequence[ConfigSource]) -> Config:
    for source in sources:
        for table in MODEL_TABLES if source.is_option else ():
            if source.sets((table,)):
                raise InputError(f"{source.where((table,))}: [{table}] has no effect on `release`.")
    config = config.model_copy(update={t: Config.model_fields[t].default for t in MODEL_TABLES})
    return without_unused(config, [], _unused_for_training(config))


def _unused_for_training(config: Config) -> Iterator[Unused]:
    yield Unused([f"data.corpora.{name}.weight" for name in config.data.corpora], "")
    for _, _, component in _SYNTHETIC_TABLES.values():
        yield Unused(["pipeline.component_beam_options"], "", item=component)


def with_own_splits(config: Config, sources: Sequence[ConfigSource]) -> Config:
    """Beside a lone file, only the splits that the user names are read, and they must be there."""
    is_one_file = format_of(config.data.dir or "")
    for key in (("data", "validation"), ("data", "test")):
        name, default = _value(config, key), _default(config, key)
        if not _source_that_set(sources, key, "data.dir" if name == default else ""):
            config = _with_value(config, key, default) if is_one_file and name else config
        elif name in TEST_NAMES or (is_one_file and name == default):
            config = _with_value(config, key, [name])  # Alone, such a name is optional.
    return config


def require_base_vocabulary(asked: int, pieces: int, sources: Sequence[ConfigSource]) -> None:
    """A config may go on to fine-tune its own model, whose vocabulary is within the size."""
    if asked != pieces:
        why = f"with train.init_from, which brings its own {pieces:,} pieces"
        unused = Unused([], why, "train.init_from" if asked > pieces else "")
        _refuse_if_written(sources, "vocabulary.size", unused)


def _refuse_if_written(sources: Sequence[ConfigSource], name: str, unused: Unused) -> None:
    key = tuple(name.split("."))
    if source := _source_that_set(sources, key, unused.switch):
        what = f"{unused.item!r} in {name}" if unused.item else name
        raise InputError(f"{source.where(key)}: {what} has no effect {unused.why}.")


def _source_that_set(sources: Sequence[ConfigSource], key: Key, switch: str) -> ConfigSource | None:
    """The user's file or option that gave the key its value, unless a later one took it back."""
    is_taken_back = False
    for source in reversed(sources):
        if source.sets(key):  # Options are given together, so none takes back another.
            is_inherited = source.is_recipe or (is_taken_back and not source.is_option)
            return None if is_inherited else source
        is_taken_back |= bool(switch) and source.sets(tuple(switch.split(".")))
    return None


def _keys(table: str, section: type[Section], but_for: Iterable[str] = ()) -> list[str]:
    return [f"{table}.{key}" for key in section.model_fields if key not in but_for]


def _floors(config: Config, metrics: Iterable[str]) -> list[str]:
    return [name for metric in metrics for name, _ in config.gate.floors(metric).values()]


def _value(owner: Any, key: Key) -> Any:
    return _value(dict(owner)[key[0]], key[1:]) if key else owner


def _default(config: Config, key: Key) -> Any:
    own = type(_value(config, key[:-1])).model_fields[key[-1]].default
    return TASKS[config.task].defaults.get(key[0], {}).get(key[1], own)


def _with_value(owner: Any, key: Key, value: object) -> Any:
    if not key:
        return value
    change = {key[0]: _with_value(dict(owner)[key[0]], key[1:], value)}
    return owner | change if isinstance(owner, dict) else owner.model_copy(update=change)


def _without(items: list[str] | dict[str, Any], item: str) -> object:
    kept = [each for each in items if each != item]
    return {each: items[each] for each in kept} if isinstance(items, dict) else kept

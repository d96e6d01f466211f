"""A job: a config, a corpus and a work folder, all checked before any long work starts."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.loading import merge_sources, read_sources
from keras_transformer.config.problems import ConfigSource, last_to_set
from keras_transformer.config.settings import Config, DataSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import (
    CorpusFiles,
    find_corpus,
    find_validation_sets,
)
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.errors import InputError, require_extra
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.files import is_remote
from keras_transformer.inference.loading import find_saved_model, read_description
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import is_pretrained
from keras_transformer.tasks import TASKS, Task, task_in
from keras_transformer.workdir import Workdir
from serving.manifest import read_manifest


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    files: CorpusFiles
    workdir: Workdir
    cached: bool = True

    @property
    def task(self) -> Task:
        return TASKS[self.config.task]

    @property
    def warnings(self) -> list[str]:
        """Of files that read without an error, and may still be a mistake."""
        sets = find_validation_sets(self.config.gate, self.config.data)
        of_sets = [warning for each in sets for warning in each.warnings()]
        return self.files.without(sets).warnings() + of_sets

    @property
    def base_model(self) -> Path | None:
        """The folder of the model to fine-tune, unless that is on the Hub."""
        name = self.config.train.init_from
        return Path(name) if name and not is_remote(name) else None

    @property
    def metric_choice(self) -> MetricChoice:
        return MetricChoice.of(self.config.gate, self.config.data)


@contextlib.contextmanager
def open_job(name: str, config: Config, folder: Path, cached: bool = True) -> Iterator[Job]:
    """Checks every line of the corpus, and holds the work folder's lock while the job is open."""
    if config.export.ctranslate2:
        require_extra("ctranslate2", "ctranslate2")
    config = with_base_model(config, download=True)
    workdir = Workdir(folder).of_worker(current_worker().rank)
    require_no_wildcard(workdir.root.resolve())
    for text in find_validation_sets(config.gate, config.data):
        text.check(config.task)

    def checked_files() -> CorpusFiles:
        return find_corpus(config.data, workdir.datasets).check(config.task)

    # Bad input should not leave a new folder behind, but a dataset is fetched into one.
    is_new = (config.data.dir or not config.data.dataset) and not workdir.root.is_dir()
    files = checked_files() if is_new else None
    workdir.create()
    with workdir.locked():
        yield Job(name, config, files or checked_files(), workdir, cached)


def load_config(
    name_or_file: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    changes: Sequence[str] = (),
) -> Config:
    """Later wins: the task's defaults, what the file extends, the file, `changes`, `data`."""
    sources = read_sources(name_or_file, data, changes)
    defaults = _named_task(sources).defaults
    config = merge_sources([_with_glossary(source, sources) for source in sources], defaults)
    require_no_unused_setting(config, sources)
    if where := last_to_set([("export", "ctranslate2")], sources):
        _require_convertible(config, where)
    return config


def load_corpus(
    config: str | os.PathLike[str], data: str | os.PathLike[str] | None = None
) -> Corpus:
    """Reads, cleans and splits a corpus as the pipeline would.

    Args:
        config: A recipe's name, or a TOML file.
        data: A folder or file to read, in place of the config's `data.dir`.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    settings = load_config(config, data=data)
    files = find_corpus(settings.data, cache / "keras-transformer")
    for warning in files.check(settings.task).warnings():
        warnings.warn(warning, stacklevel=2)
    return Corpus(files, settings.clean)


def require_no_wildcard(workdir: Path) -> None:
    if found := re.search(r"[*?[]", str(workdir)):
        raise InputError(
            f"{workdir} has a {found[0]} in its path, which TFX and TensorFlow "
            "read as a wildcard. Choose another --workdir."
        )


def with_base_model(config: Config, download: bool = False) -> Config:
    """The config with the `[model]` of `init_from`, and with a name for it that cannot change.

    That is a commit on the Hub, or the full path of one model. With `download`, a model on the
    Hub has its weights fetched now, while their progress can show.
    """
    if (name := config.train.init_from) is None:
        return config
    try:
        if is_pretrained(name):
            pretrained = Pretrained(name, config.data.source, config.data.target)
            name, manifest = pretrained.repository.pinned_name, pretrained.manifest
            base = pretrained.architecture
        else:
            path = find_saved_model(Path(name)).resolve()
            name, manifest, base = str(path), read_manifest(path), read_description(path).model
    except InputError as error:
        raise InputError(f"train.init_from: {error}") from None
    if (task := task_in(manifest).name) != config.task:
        raise InputError(f"{name} is for task = {task!r}, and this config for {config.task!r}.")
    model = _with_shape_of(base, config.model, name)
    ours = config.data.languages
    if (theirs := manifest.get("languages", ours)) != ours:
        raise InputError(f"{name} translates {theirs}, and this corpus is {ours}.")
    if model.position_limit and config.train.max_length > model.position_limit:
        raise InputError(f"{name} has {model.position_limit} positions. Lower train.max_length.")
    train = config.train.model_copy(update={"init_from": name})
    config = config.model_copy(update={"train": train, "model": model})
    _require_convertible(config, name)
    if download and is_pretrained(name):
        pretrained.repository.weights_files()
    return config


def _require_convertible(config: Config, where: str) -> None:
    """The export would refuse it too, but only after training."""
    if not config.export.ctranslate2:
        return
    model, reason = config.model, TASKS[config.task].why_not_converted
    if not reason and model.key_width != model.value_width:
        reason = (
            "There, a head's keys and values are equally wide, and here "
            f"d_k = {model.key_width} and d_v = {model.value_width}."
        )
    if reason:
        raise InputError(
            f"{where}: this model cannot be converted to CTranslate2. {reason} "
            "Leave export.ctranslate2 out."
        )


def _with_shape_of(base: Architecture, wanted: Architecture, name: str) -> Architecture:
    """Refuses the keys that the config sets otherwise than the base model, but for `dropout`."""
    sizes = base.model_dump(include=set(Architecture.model_fields))
    shaped = Architecture.model_validate(sizes | {"dropout": wanted.dropout})
    stated = wanted.model_fields_set
    theirs, ours = (
        _shape(shaped),
        _shape(shaped.model_copy(update=wanted.model_dump(include=stated))),
    )
    if differences := [
        f"model.{key} = {theirs[key]}, and the config {ours[key]}"
        for key in theirs
        if theirs[key] != ours[key]
    ]:
        raise InputError(
            f"{name} has {'; '.join(differences)}. Only dropout may differ. "
            'Leave the sizes out, as the recipe "finetune" does.'
        )
    # As the config wrote it, if that is the same model: the names of its checkpoints depend on it.
    return wanted if _shape(wanted) == theirs else shaped


def _shape(model: Architecture) -> dict[str, object]:
    """The keys of `[model]` that weights depend on, the same however they were written."""
    usual = model.d_model / model.heads
    return model.model_dump(exclude={"dropout", "layers"}) | {
        "encoder_layers": model.encoder_depth,
        "decoder_layers": model.decoder_depth,
        "d_k": None if model.d_k == usual else model.d_k,
        "d_v": None if model.d_v == usual else model.d_v,
    }


def _named_task(sources: Sequence[ConfigSource]) -> Task:
    named = next((source for source in reversed(sources) if "task" in source.values), sources[0])
    try:
        return task_in(named.values)
    except InputError as error:
        raise InputError(f"{named.where(('task',))}: {error}") from None


def require_no_unused_setting(config: Config, sources: Sequence[ConfigSource]) -> None:
    """Above all, a floor for another task's metric would guard nothing."""
    task = TASKS[config.task]
    values = {name: config.setting(name) for name in task.unused_settings}
    for other in TASKS.values():
        for metric in set(other.metric_keys) - set(task.metric_keys):
            values.update(config.gate.floors(metric).values())
    for name in filter(values.get, values):
        where = last_to_set([tuple(name.split("."))], sources) or sources[-1].origin
        raise InputError(f"{where}: {name} has no meaning for task = {task.name!r}.")


def _with_glossary(source: ConfigSource, sources: Sequence[ConfigSource]) -> ConfigSource:
    """A path in `decode.glossary` stands for the terms in that file."""
    decode = source.values.get("decode")
    if not (isinstance(decode, dict) and isinstance(decode.get("glossary"), str)):
        return source
    languages = {
        side: str(each.values["data"][side])
        for each in sources
        for side in ("source", "target")
        if each.sets(("data", side))
    }
    try:
        terms = read_glossary(decode["glossary"], DataSettings.model_construct(None, **languages))
    except InputError as error:
        raise InputError(f"{source.where(('decode', 'glossary'))}: {error}") from None
    return source._replace(values=source.values | {"decode": decode | {"glossary": terms}})

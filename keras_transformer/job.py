"""A job: a config, a corpus and a work folder, all checked before any long work starts."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.config.loading import merge_sources, read_sources
from keras_transformer.config.problems import ConfigSource, last_to_set
from keras_transformer.config.settings import Config, DataSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data.cleaning.slips import check_naming_slips
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import (
    CorpusFiles,
    find_corpus,
    find_validation_sets,
)
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.errors import InputError, require_extra
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.named_models import require_convertible, with_models
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.synthesis.corpus import TextFile, synthetic_corpora
from keras_transformer.tasks import DEFAULT_TASK, TASKS, Task, task_named
from keras_transformer.workdir import Workdir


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
        others = [*sets, *self.text_files]
        of_others = [warning for each in others for warning in each.warnings()]
        return self.files.without(others).warnings() + of_others

    @property
    def text_files(self) -> list[TextFile]:
        return _text_files(self.config)

    @property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.config, self.workdir.versions)

    def read_corpus(self) -> Corpus:
        return _corpus(self.files, self.config, self.held_out)

    @property
    def metric_choice(self) -> MetricChoice:
        return MetricChoice.of(self.config.gate, self.config.data)


@contextlib.contextmanager
def open_job(name: str, config: Config, folder: Path, cached: bool = True) -> Iterator[Job]:
    """Checks every line of the corpus, and holds the work folder's lock while the job is open."""
    if config.export.ctranslate2:
        require_extra("ctranslate2", "ctranslate2")
    if config.synthetic:
        require_extra("ctranslate2", "ctranslate2")
        if current_worker().machines > 1:
            raise InputError(
                f"[{next(iter(config.synthetic))}] needs training on one machine. Unset TF_CONFIG."
            )
    config = with_models(config, download=True)
    workdir = Workdir(folder).of_worker(current_worker().rank)
    require_no_wildcard(workdir.root.resolve())
    if config.data.dir:  # Other files are looked for in it, and must not be blamed if it is wrong.
        find_corpus(config.data, workdir.datasets)
    for text in (*find_validation_sets(config.gate, config.data), *_text_files(config)):
        text.check(config.task)

    HeldOut.of(config, workdir.versions).require_known_sets()

    def checked_files() -> CorpusFiles:
        return check_naming_slips(find_corpus(config.data, workdir.datasets), config.task)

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
        require_convertible(config, where)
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
    return _corpus(files, settings, HeldOut.of(settings, None))


def _corpus(files: CorpusFiles, config: Config, held_out: HeldOut) -> Corpus:
    return Corpus(files, config.clean, held_out.pairs(config.data), held_out.min_sentences)


def _text_files(config: Config) -> list[TextFile]:
    return [text for corpus in synthetic_corpora(config) for text in corpus.text_files()]


def require_no_wildcard(workdir: Path) -> None:
    if found := re.search(r"[*?[]", str(workdir)):
        raise InputError(
            f"{workdir} has a {found[0]} in its path, which TFX and TensorFlow "
            "read as a wildcard. Choose another --workdir."
        )


def _named_task(sources: Sequence[ConfigSource]) -> Task:
    named = next((source for source in reversed(sources) if "task" in source.values), sources[0])
    try:
        return task_named(named.values.get("task", DEFAULT_TASK.name))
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

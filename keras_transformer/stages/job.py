"""A job: a config, a corpus and a work folder, all checked before any long work starts."""

import contextlib
import dataclasses
import os
import re
import uuid
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.config.loading import ReplacingTable, merge_sources, read_sources
from keras_transformer.config.problems import ConfigSource, last_to_set
from keras_transformer.config.settings import Config, DataSettings
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import (
    CorpusFiles,
    Input,
    find_corpus,
    find_validation_sets,
)
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.errors import InputError, require_extra
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.pretrained.named_models import (
    find_candidate,
    require_convertible,
    with_models,
    with_same_start,
)
from keras_transformer.registry.held_out import HeldOut, earlier_models
from keras_transformer.registry.registry import Registry
from keras_transformer.stages.incremental import Increment, plan_increment
from keras_transformer.stages.unused_settings import (
    require_base_vocabulary,
    unused_in_config,
    unused_in_files,
    with_own_splits,
    without_unused,
)
from keras_transformer.storage import object_store
from keras_transformer.storage.files import cache_folder
from keras_transformer.storage.object_store import is_address, split_address
from keras_transformer.storage.ownership import claim, require_claimable, require_inputs_outside
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis.corpus import TextFile, synthetic_corpora
from keras_transformer.tasks import DEFAULT_TASK, TASKS, Task, task_named


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    files: CorpusFiles
    workdir: Workdir
    cached: bool = True
    sources: Sequence[ConfigSource] = ()  # Those of the config.
    warnings: Sequence[str] = ()  # Of files that read without an error, and may still be a mistake.
    candidate: Path | None = None  # A SavedModel to release, in place of training one.
    increment: Increment | None = None

    @property
    def task(self) -> Task:
        return TASKS[self.config.task]

    @property
    def inputs(self) -> list[str]:
        """Every file and model that it reads."""
        texts = *self.files.inputs, *_other_inputs(self.config)
        paths = [path for text in texts for path in text.paths]
        paths += [path for source in self.sources for path in source.files]
        paths += [str(self.candidate)] if self.candidate else []
        return [*paths, *earlier_models(self.config).values()]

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
def open_job(
    name: str,
    config: Config,
    folder: Path,
    cached: bool = True,
    sources: Sequence[ConfigSource] = (),
    candidate: Path | None = None,
    needs_new_spans: bool = False,
) -> Iterator[Job]:
    """Checks every line of every input, and holds the work folder's lock while the job is open.

    With `needs_new_spans`, an incremental job that has none raises `NothingNewError`.
    """
    workdir = Workdir(folder, config.places).of_worker(current_worker().rank)
    _require_usable_places(workdir)
    increment = None
    if config.train.incremental and config.train.max_steps and config.data.span_corpus:
        if config.data.dataset:
            require_claimable(workdir)
        config, sources, increment = plan_increment(config, sources, workdir)
        if needs_new_spans:
            increment.require_work(cached)
    named, config = config, checked_config(config, sources, download=True)
    if config.export.ctranslate2 or config.synthetic:
        require_extra("ctranslate2", "ctranslate2")
    if current_worker().machines > 1:
        _require_distributable(config, candidate)
    candidate = candidate and find_candidate(candidate, config)
    for each in (workdir.root, workdir.runs):
        require_no_wildcard(each.resolve())
    HeldOut.of(config, workdir.versions).require_known_sets()

    # Bad input should not leave a new folder behind, but a dataset is fetched into one.
    if config.data.dataset:
        _check_inputs(_other_inputs(config), config)
        require_claimable(workdir)
    files, others = find_corpus(config.data, workdir.datasets), _other_inputs(config)
    config = without_unused(config, sources, unused_in_files(config, files, others))
    files = files.with_learned(increment.learned) if increment else files
    job = Job(name, config, files, workdir, cached, sources, (), candidate, increment)
    require_inputs_outside(job.inputs, workdir.overwritten_paths())
    with contextlib.ExitStack() as held:
        # Where another run may be at work, that is found out before a large corpus is read.
        if was_there := workdir.exists():
            held.enter_context(workdir.locked())
        found = _check_inputs([*files.inputs, *others], config)
        claim(workdir)
        if not was_there:
            held.enter_context(workdir.locked())
        patterns = [each.path for each in config.gate.sets.values()]
        patterns += [each.locate(text) for each in synthetic_corpora(config) for text in each.text]
        found += files.with_patterns(patterns).without([*files.inputs, *others]).warnings()
        found += [warning for each in others for warning in each.warnings()]
        found += increment.warnings if increment else []
        config = with_same_start(config, named, workdir, files)
        yield dataclasses.replace(job, config=config, warnings=found)


def _require_usable_places(workdir: Workdir) -> None:
    """Wrong credentials show here, and not after hours of work."""
    for address in filter(is_address, filter(None, workdir.places[:2])):
        probe = f"{address}/.write-check-{uuid.uuid4().hex}"
        try:
            object_store.write(probe, b"")
        except FileNotFoundError:
            raise InputError(f"{split_address(address)[0]} does not exist.") from None
        object_store.delete(probe)
    before = Workdir.at(workdir.root)
    if before.places.serving != workdir.places.serving:
        newest = max((each.number for each in Registry(workdir.versions).history()), default=0)
        for served in Registry(before.versions).history()[-1:]:
            if served.number <= newest:
                continue
            raise InputError(
                f"{workdir.root} has released version {served.number} to {before.versions.parent}, "
                f"and {workdir.versions.parent} lacks it for the gate to compare with. "
                "Set release.directory, copy all of the first to the second, "
                "or pass another --workdir."
            )


def _require_distributable(config: Config, candidate: Path | None) -> None:
    alone = [f"[{table}]" for table in config.synthetic]
    alone += ["train.callbacks"] if config.train.callbacks else []
    if candidate:
        raise InputError("`release` runs on one machine. Unset TF_CONFIG.")
    if alone:
        raise InputError(f"{alone[0]} needs training on one machine. Unset TF_CONFIG.")


def checked_config(
    config: Config, sources: Sequence[ConfigSource], download: bool = False
) -> Config:
    """With its models found, and without what has no effect. It reads none of the corpus."""
    config = without_unused(config, sources, unused_in_config(config))
    if where := last_to_set([("export", "ctranslate2")], sources):
        require_convertible(config, where)
    found = with_models(config, sources, download)
    require_base_vocabulary(config.vocabulary.size, found.vocabulary.size, sources)
    return found


def read_config(
    name_or_file: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    changes: Sequence[str] = (),
) -> tuple[Config, list[ConfigSource]]:
    """Later wins: the task's defaults, what the file extends, the file, `changes`, `data`."""
    sources = read_sources(name_or_file, data, changes)
    sources = [_with_glossary(source, sources) for source in sources]
    config = merge_sources(sources, _named_task(sources).defaults)
    return with_own_splits(config, sources), sources


def load_config(
    name_or_file: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    changes: Sequence[str] = (),
) -> Config:
    """A config, for a pipeline of one's own.

    Args:
        name_or_file: A recipe's name, or a TOML file.
        data: A folder or file to read, in place of the config's `data.dir`.
        changes: Each as `KEY=VALUE`, as for `--set`.
    """
    return read_config(name_or_file, data, changes)[0]


def load_corpus(
    config: str | os.PathLike[str], data: str | os.PathLike[str] | None = None
) -> Corpus:
    """Reads, cleans and splits a corpus as the pipeline would.

    Args:
        config: A recipe's name, or a TOML file.
        data: A folder or file to read, in place of the config's `data.dir`.
    """
    settings, sources = read_config(config, data)
    files = find_corpus(settings.data, cache_folder())
    unused = unused_in_files(settings, files, _other_inputs(settings))
    settings = without_unused(settings, sources, unused)
    for warning in (*_check_inputs(files.inputs, settings), *files.warnings()):
        warnings.warn(warning, stacklevel=2)
    return _corpus(files, settings, HeldOut.of(settings, None))


def _check_inputs(inputs: Iterable[Input], config: Config) -> list[str]:
    return [each for text in inputs for each in check_input(text, config.task, config.clean.drop)]


def _other_inputs(config: Config) -> list[Input]:
    return [*find_validation_sets(config.gate, config.data), *_text_files(config)]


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
    values = source.values | {"decode": decode | {"glossary": ReplacingTable(terms)}}
    return source._replace(values=values, files=(*source.files, decode["glossary"]))

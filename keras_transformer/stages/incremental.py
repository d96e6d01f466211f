"""Continuous training: where a run starts, which spans are new, and whether it has work to do."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from more_itertools import last
from pydantic import BaseModel, ValidationError

from keras_transformer.config.problems import ConfigSource
from keras_transformer.config.settings import Config
from keras_transformer.data.cleaning.checks import require_few_dropped
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.cleaning.rules import destination_by_rules
from keras_transformer.data.reading.corpus_files import CorpusFiles, Input, find_corpus
from keras_transformer.data.reading.spans import describe_spans
from keras_transformer.errors import InputError
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import Release, records_folder
from keras_transformer.storage import mirror
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.workdir import Workdir

_MIN_JUDGED_ROWS = 20  # In fewer, a dropped pair or two would be too large a share.


class NothingNewError(Exception):
    """An incremental run has no work. The message says why."""


class _LastRun(BaseModel):
    """The last one that reached a verdict. Without this record, a run is only repeated."""

    format_version: int = 1
    inputs: str
    outcome: str


class Increment(NamedTuple):
    """What an incremental run adds to the served version."""

    served: Release | None
    new: list[int]
    inputs: str  # A fingerprint of the config, and of the files that it names.
    versions: Path
    warnings: list[str]
    unread: list[str]  # A warning of files that may have been meant as spans.

    @property
    def learned(self) -> dict[int, str]:
        return self.served.manifest.spans if self.served else {}

    def require_work(self, cached: bool) -> None:
        """So cron neither repeats a refused run, nor brings back a model that was rolled back."""
        serving = f"Version {self.served.number} stays" if self.served else "Nothing is"
        if self.served and not self.new:
            raise NothingNewError(
                " ".join([*self.warnings, *self.unread, f"No span is new. {serving} served."])
            )
        with contextlib.suppress(FileNotFoundError, ValidationError):
            before = _LastRun.model_validate_json(mirror.read_file(self._record))
            if cached and before.inputs == self.inputs:
                ended = {"refused": "was refused", "canary": "was published as a canary"}
                raise NothingNewError(
                    f"No span is new since the last run, whose model of {describe_spans(self.new)} "
                    f"{ended.get(before.outcome, 'is no longer served')}. {serving} served."
                )

    def remember(self, outcome: str) -> None:
        record = _LastRun(inputs=self.inputs, outcome=outcome)
        mirror.write_file(self._record, record.model_dump_json().encode())

    @property
    def _record(self) -> Path:
        return records_folder(self.versions) / "last_run.json"


def plan_increment(
    config: Config, sources: Sequence[ConfigSource], workdir: Workdir
) -> tuple[Config, Sequence[ConfigSource], Increment]:
    """The config then starts from the served version, and skips the spans that are unfit."""
    served = last(Registry(workdir.versions).history(), default=None)
    if served and served.damage:
        raise InputError(f"{served.damage} Mend it, or leave it with `rollback`.")
    learned = served.manifest.spans if served else {}
    files = find_corpus(config.data, workdir.datasets).with_learned(learned)
    inputs = fingerprint(config.model_dump(exclude={"pipeline"}), files.checksums())

    new, unfit = _fit_and_unfit_spans(files, config)
    warnings = [f"Span {span} is left out: {cause}" for span, cause in unfit.items()]
    unread = dataclasses.replace(files, inputs=()).warnings()
    changes = {"data": config.data.skipping(unfit)}
    if served:
        start = {"init_from": mirror.location_of(served.path.resolve())}
        config = config.model_copy(update={"train": config.train.model_copy(update=start)})
        # As a later file would, it takes back the vocabulary's size.
        sources = [*sources, ConfigSource("train.incremental", {"train": start})]
    increment = Increment(served, new, inputs, workdir.versions, warnings, unread)
    return config.model_copy(update=changes), sources, increment


def _fit_and_unfit_spans(files: CorpusFiles, config: Config) -> tuple[list[int], dict[int, str]]:
    """Of the new ones. An unfit span stops the run only while it is the latest."""
    fit, unfit = set(), {}
    for text in files.inputs:
        if text.span is None or text.is_learned:
            continue
        try:
            has_pairs = _check_span(text, config)
        except InputError as error:
            if text.span == max(files.spans()):
                raise InputError(
                    f"{error} Span {text.span} is not learned until it is mended. "
                    "Later spans will be."
                ) from None
            unfit[text.span] = str(error)
        else:
            if has_pairs:
                fit.add(text.span)
    return sorted(fit - unfit.keys()), unfit


def _check_span(text: Input, config: Config) -> bool:
    """Of one of its files. Returns whether that has a pair."""
    check_input(text, config.task, config.clean.drop)
    counts = Counter(destination_by_rules(row, text, (), config.clean) for row in text.rows())
    if counts.total() >= _MIN_JUDGED_ROWS:
        require_few_dropped(counts, config.clean.max_dropped_share, None, f"In {text.paths[0]}, ")
    return bool(counts["train"] or counts["validation"])

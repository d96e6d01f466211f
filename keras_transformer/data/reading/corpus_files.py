"""From the names in a config to the files of a corpus, each with its reader."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keras_transformer.config.settings import DataSettings, GateSettings, ReaderSettings
from keras_transformer.data.reading.datasets import TEST_NAMES, fetch_dataset
from keras_transformer.data.reading.formats import (
    ALIGNED,
    FORMATS,
    XLIFF_SUFFIX,
    Format,
    format_of,
    refuse_unreadable,
    suffix_of,
)
from keras_transformer.data.reading.lines import UNREADABLE
from keras_transformer.data.reading.memory_folder import find_memories
from keras_transformer.data.reading.preprocessed import (
    SAMPLE_ROWS,
    preprocessing_warnings,
    require_own_encoding,
)
from keras_transformer.data.reading.rows import DraftRow, MalformedRow, Row
from keras_transformer.data.reading.spans import LEARNED_SUFFIX, as_wildcard, span_of
from keras_transformer.errors import InputError
from keras_transformer.storage import files
from keras_transformer.storage.checksums import fingerprint, stream_checksum

_NOT_CORPUS = re.compile(r"(?i)(readme|licen[sc]e).*|.*\.(toml|md)")


@dataclass(frozen=True)
class Input:
    """One file of pairs, or two line-aligned ones."""

    split: str
    paths: tuple[str, ...]
    settings: DataSettings
    corpus: str = field(default="", kw_only=True)  # Its name in `data.corpora`, if it is there.
    gives_splits: bool = field(default=True, kw_only=True)  # Whether they may be cut from it.
    needs_pair: bool = field(default=True, kw_only=True)  # One file of many may be all drafts.
    span: int | None = field(default=None, kw_only=True)
    is_learned: bool = field(default=False, kw_only=True)  # Its span, by the base model.

    @property
    def mixed_as(self) -> str:
        """The corpus whose weight it shares."""
        return self.corpus + LEARNED_SUFFIX * self.is_learned

    @property
    def format(self) -> Format:
        return ALIGNED if len(self.paths) == 2 else FORMATS[format_of(self.paths[0])]

    def rows(self) -> Iterator[Row]:
        return self._with_malformed(self.format.read(*self.paths, self.settings))

    def _with_malformed(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Turns the rows that the line reader marked as unreadable into `MalformedRow`s."""
        return map(_as_malformed_if_marked, rows) if self.settings.skip_malformed else rows

    def checked_rows(self, task: str) -> Iterator[Row]:
        """For the first reading, which also refuses a file that has no pair."""
        if (other := self.format.task) != task:
            raise InputError(f"{self.paths[0]} is for task = {other!r}, and not {task!r}.")
        has_pair, drafts = False, 0
        with self._naming_own_keys():
            for row in self.rows():
                has_pair = has_pair or bool(row.source and row.target)
                drafts += isinstance(row, DraftRow)
                yield row
        if has_pair or not self.needs_pair:
            return
        if drafts:
            raise InputError(
                f"{self.paths[0]} has no finished translation, and {drafts:,} marked as fuzzy, "
                "draft, rejected or a machine's. Confirm them in your translation tool."
            )
        raise InputError(f"{' and '.join(self.paths)}: no line has both a source and a target.")

    def sides(self) -> list[tuple[str, str]]:
        """What messages call each, and its language."""
        names = f"The sources of {self.paths[0]}", f"The targets of {self.paths[-1]}"
        return list(zip(names, self.settings.languages, strict=True))

    def require_plausible_text(self, sample: Sequence[Row]) -> None:
        for side, path in enumerate((self.paths[0], self.paths[-1])):
            if "encoding" in self.format.settings:
                with self._naming_own_keys():
                    sentences = [row[:2][side] for row in sample]
                    require_own_encoding(path, sentences, self.settings.encoding_of(path))

    @contextlib.contextmanager
    def _naming_own_keys(self) -> Iterator[None]:
        """Readers name the keys of `[data]`, and a corpus has its own."""
        table = f"data.corpora.{self.corpus}" if self.corpus in self.settings.corpora else "data"
        try:
            yield
        except InputError as error:
            keys = rf"\bdata(?=\.({'|'.join(ReaderSettings.model_fields)})\b)"
            raise type(error)(re.sub(keys, table, str(error))) from None

    def warnings(self) -> Iterator[str]:
        """Signs in its first rows that it was prepared for another toolkit."""
        rows = list(itertools.islice((row for row in self.rows() if row.source), SAMPLE_ROWS))
        for side, (name, _) in enumerate([] if self.format.is_tokenized else self.sides()):
            yield from preprocessing_warnings(name, [row[:2][side] for row in rows])

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by path."""
        sums = {}
        for path in self.paths:
            with files.open_stored(path) as stream:
                sums[path] = stream_checksum(stream)
        return sums


@dataclass(frozen=True)
class CorpusFiles:
    location: str  # The folder, or the one file. Empty if there are only `data.corpora`.
    inputs: tuple[Input, ...]
    cut: tuple[str, ...]  # The splits that have no files, and are cut from the training pairs.
    passed_over: tuple[str, ...] = ()  # In the folder or under a wildcard, and not read.

    def warnings(self) -> list[str]:
        found = [warning for each in self.inputs for warning in each.warnings()]
        if self.passed_over:
            names = (
                path.removeprefix(os.path.join(self.location, "")) for path in self.passed_over
            )
            place = f"In {self.location}, these" if self.location else "These"
            cut = " Validation is cut from the training pairs." * ("validation" in self.cut)
            found.append(
                f"{place} files are not read: {', '.join(names)}. data.train, data.validation, "
                f"data.test and each `path` name those that are.{cut}"
            )
        return found

    def with_patterns(self, names: Iterable[str]) -> "CorpusFiles":
        """All that these fit counts as passed over, until it is known to be read."""
        patterns = [each for name in names if "*" in name for each in (name, f"{name}.*")]
        paths = {path for each in patterns for path in files.matches(each)}
        paths |= {f"{path}/" for each in patterns for path in files.matching_folders(each)}
        others = (path for path in paths if not _NOT_CORPUS.fullmatch(os.path.basename(path)))
        return dataclasses.replace(self, passed_over=tuple(sorted({*self.passed_over, *others})))

    def without(self, inputs: Iterable[Input]) -> "CorpusFiles":
        """Files that are read for another purpose are not passed over."""
        read = {files.absolute(path) for each in inputs for path in each.paths}
        read |= {os.path.dirname(path) for path in read}
        others = (path for path in self.passed_over if files.absolute(path) not in read)
        return dataclasses.replace(self, passed_over=tuple(others))

    def spans(self) -> dict[int, str]:
        """A fingerprint of each one's files. So a span that was edited is new again."""
        checksums = defaultdict(list)
        for text in self.inputs:
            if text.span is not None:
                checksums[text.span].append(list(text.checksums().values()))
        return {span: fingerprint(sorted(each))[:12] for span, each in checksums.items()}

    def with_learned(self, spans: Mapping[int, str]) -> "CorpusFiles":
        same = {span for span, _ in self.spans().items() & spans.items()}
        inputs = (dataclasses.replace(text, is_learned=text.span in same) for text in self.inputs)
        return dataclasses.replace(self, inputs=tuple(inputs))

    def checksums(self) -> dict[str, str]:
        folder = os.path.dirname(self.location) if format_of(self.location) else self.location
        return {
            f"{each.corpus}: {path}"
            if each.corpus
            else path.removeprefix(os.path.join(folder, "")): checksum
            for each in self.inputs
            for path, checksum in each.checksums().items()
        }


def find_corpus(settings: DataSettings, datasets: Path) -> CorpusFiles:
    """Locates the files, first fetching a known dataset into `datasets` if no folder is named."""
    location = settings.dir or (settings.dataset and str(fetch_dataset(settings.dataset, datasets)))
    cut = ("validation", "test") if settings.test else ("validation",)
    found = _find_at(location, cut, settings) if location else CorpusFiles("", (), cut)
    # The gate should judge the user's own text, and not a general corpus that is far larger.
    are_alone = not (settings.span_corpus or any(each.split == "train" for each in found.inputs))
    mixed_in = [
        dataclasses.replace(text, corpus=name, gives_splits=are_alone or text.span is not None)
        for name in settings.corpora
        for text in _find_named_corpus(name, settings)
    ]
    skipped = settings.corpora[settings.span_corpus].skip_spans if settings.span_corpus else ()
    read = (*found.inputs, *(text for text in mixed_in if text.span not in skipped))
    if not any(text.split == "train" for text in read):
        raise InputError(f"data.corpora.{settings.span_corpus}.skip_spans leaves nothing to read.")
    patterns = (as_wildcard(each.path) for each in settings.corpora.values())
    found = dataclasses.replace(found, inputs=read).with_patterns(patterns)
    return found.without([*read, *mixed_in])


def _find_named_corpus(name: str, settings: DataSettings) -> list[Input]:
    corpus, table = settings.corpora[name], f"data.corpora.{name}"
    has_spans, own = name == settings.span_corpus, settings.for_corpus(name)
    found = _find("train", as_wildcard(corpus.path), f"{table}.path", own, optional=has_spans)
    if not has_spans:
        return found
    numbered = [
        dataclasses.replace(text, span=span, needs_pair=False)
        for text in found
        if (span := span_of(text.paths[0], corpus.path)) is not None
    ]
    if not numbered:
        raise InputError(f"No file fits {table}.path = {corpus.path}, where a span is a number.")
    for span in sorted(set(corpus.skip_spans) - {text.span for text in numbered}):
        raise InputError(f"{table}.skip_spans names {span}, and no file has that span.")
    return sorted(numbered, key=lambda text: text.span or 0)


def _find_at(location: str, cut: tuple[str, ...], settings: DataSettings) -> CorpusFiles:
    is_one_file = bool(format_of(location))
    if not (is_one_file or files.is_remote(location) or os.path.isdir(location)):
        refuse_unreadable(files.matches(location))
        raise InputError(
            f"{location} is not a folder, or a file in {', '.join(FORMATS)}. "
            "Set data.dir, or pass --data."
        )

    folder = os.path.dirname(location) if is_one_file else location
    inputs = _find("train", location, "data.dir", settings) if is_one_file else []
    patterns = [location] if is_one_file else []
    for split in ("train", "validation", "test")[is_one_file:]:
        named = getattr(settings, split)
        default = DataSettings.model_fields[split].default
        if named in TEST_NAMES and not files.matches(f"{files.locate(named, folder)}.*"):
            named = default  # A recipe's config was extended, with a corpus of the user's own.
        if is_one_file and named == default:
            continue
        optional = named == default
        for name in filter(None, [named] if isinstance(named, str) else named):
            patterns.append(files.locate(name, folder))
            inputs += _find(split, patterns[-1], f"data.{split}", settings, optional)
    unread: list[str] = []
    is_default = settings.train == DataSettings.model_fields["train"].default
    if is_default and not any(each.split == "train" for each in inputs):
        memories, unread = _find_memories(folder, settings, inputs)
        inputs = memories + inputs
    present = {each.split for each in inputs}
    cut = () if "validation" in present else tuple(split for split in cut if split not in present)
    beside = [] if is_one_file else files.matches(os.path.join(location, "*"))
    others = tuple(
        path for path in {*beside, *unread} if not _NOT_CORPUS.fullmatch(os.path.basename(path))
    )
    return CorpusFiles(location, tuple(inputs), cut, others).with_patterns(patterns)


def _find_memories(
    folder: str, settings: DataSettings, held_out: list[Input]
) -> tuple[list[Input], list[str]]:
    """For a folder that has no training file by name. Also gives the files that are not read."""
    taken = [path for each in held_out for path in each.paths]
    paths, unread = find_memories(folder, settings, taken)
    if not (paths or settings.corpora):
        name = files.locate(str(settings.train), folder)
        refuse_unreadable([*files.matches(name), *files.matches(f"{name}.*")])
        raise _nothing_named(name, "data.train", settings)
    return [Input("train", (path,), settings, needs_pair=len(paths) == 1) for path in paths], unread


def find_validation_sets(gate: GateSettings, data: DataSettings) -> list[Input]:
    """Each has its set's name as its split."""
    return [
        found
        for name, each in gate.sets.items()
        for found in _find(name, each.path, f"gate.sets.{name}.path", data)
    ]


def find_pairs(name: str, settings: DataSettings) -> list[Input]:
    """All that a name stands for, in whichever split: a file, a stem, a wildcard or a folder."""
    if os.path.isdir(name):
        found = [Input("train", (path,), settings) for path in find_memories(name, settings, ())[0]]
        beside = _find("train", os.path.join(name, "*"), "data.dir", settings, optional=True)
        found += [text for text in beside if not text.format.is_memory]
    else:
        found = _find("train", as_wildcard(name), "data.dir", settings, optional="*" in name)
    if not found:
        raise InputError(f"{name} has no file of pairs, in {', '.join(FORMATS)}.")
    return [dataclasses.replace(text, needs_pair=False) for text in found]


def one_file(path: str, settings: DataSettings) -> Input:
    if not format_of(path):
        refuse_unreadable([path])
        raise InputError(f"{path} is not a file of pairs, in {', '.join(FORMATS)}.")
    return Input("test", (path,), settings)


def _as_malformed_if_marked(row: Row) -> Row:
    text = f"{row.source}\t{row.target}".strip()
    return (
        MalformedRow(text.replace(UNREADABLE, "\ufffd"), "", row.line)
        if UNREADABLE in text
        else row
    )


def _find(
    split: str, name: str, setting: str, data: DataSettings, optional: bool = False
) -> list[Input]:
    """`name` is a file, or a stem that a format or the two languages complete. It may have a *."""
    if format_of(name):
        if not (found := files.matches(name)):
            raise _nothing_named(name, setting, data)
        for path in found:
            files.require_regular(path)
        return [Input(split, (path,), data) for path in found]

    endings = "|".join([*map(re.escape, (data.source, data.target, *FORMATS)), XLIFF_SUFFIX])
    pattern = re.compile(rf"({re.escape(name).replace(re.escape('*'), '.*')})\.((?i:{endings}))")
    by_stem: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in files.matches(f"{name}.*"):
        if match := pattern.fullmatch(files.without_compression(path)):
            files.require_regular(path)
            by_stem[match[1]][format_of(path) or match[2].lower()].append(path)
    if not (by_stem or optional):
        refuse_unreadable([*files.matches(name), *files.matches(f"{name}.*")])
        raise _nothing_named(name, setting, data)
    return [Input(split, _choose(stem, by_stem[stem], setting, data), data) for stem in by_stem]


def _nothing_named(name: str, setting: str, data: DataSettings) -> InputError:
    missing = name if suffix_of(name) in (*FORMATS, "txt") else f"{name}.{data.source}"
    message = f"{missing} does not exist{', nor that name in any format' * (missing != name)}. "
    message += f"Its name comes from {setting}."
    if re.search(r"[?\[{]", os.path.basename(name)):
        return InputError(f"{message} Only * is a wildcard, so list several names if need be.")
    folder = os.path.join(os.path.dirname(name), "")
    beside = [path.removeprefix(folder) for path in files.matches(f"{folder}*")]
    plain = list(map(files.without_compression, beside))
    stems = [each.removesuffix(f".{data.source}") for each in plain]
    usable = [stem for stem in stems if f"{stem}.{data.target}" in plain]
    usable += [each for each in beside if format_of(folder + each)]
    if usable:
        message += f" That folder has: {', '.join(map(json.dumps, usable[:8]))}."
    elif setting == "data.train":
        refuse_unreadable(folder + each for each in beside)
    return InputError(message)


def _choose(
    stem: str, by_ending: dict[str, list[str]], setting: str, data: DataSettings
) -> tuple[str, ...]:
    sides = [by_ending.get(language.lower(), []) for language in (data.source, data.target)]
    whole = [path for ending in FORMATS for path in by_ending.get(ending, [])]
    for rivals in (whole + side for side in sides):
        if len(rivals) > 1:
            raise InputError(
                f"Both {rivals[0]} and {rivals[1]} exist. Remove the one that is stale."
            )
    for language, side in zip((data.source, data.target), sides, strict=True):
        if not (whole or side):
            raise InputError(
                f"{stem}.{language} does not exist, compressed or not. "
                f"Its name comes from {setting}, and data.source or data.target."
            )
    return tuple(whole or sides[0] + sides[1])

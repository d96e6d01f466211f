"""Translating files in numbered parts, which any worker can take and none need repeat."""

import functools
import gzip
import json
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from more_itertools import chunked, ilen
from pydantic import BaseModel, ValidationError

from keras_transformer.data.reading.source_lines import SourceLine, is_json_lines, read_source_lines
from keras_transformer.errors import InputError, require_format
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import ENGINES, find_ctranslate2, find_model, load_engine
from keras_transformer.inference.signature import BATCH_ROWS
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage import files, mirror
from keras_transformer.storage.atomic import copy_folder, is_unfinished, remove_unfinished
from keras_transformer.storage.checksums import stream_checksum

FORMAT_VERSION = 1
RECORD_FILE = "bulk.json"
PART_LINES = BATCH_ROWS  # The most that a kill loses, for each worker.
_PENDING = ".pending"  # What the workers read, until the job has ended.


class InputFile(BaseModel):
    path: str
    sha256: str
    lines: int
    first_part: int


class Record(BaseModel):
    """What a folder of parts was made from."""

    format_version: int = FORMAT_VERSION
    model: str
    version: int | None
    model_id: str | None
    engine: str | None
    field: str
    part_lines: int = PART_LINES
    inputs: list[InputFile]
    errors: int | None = None  # Lines, once all are done.
    warnings: int | None = None


class Shard(NamedTuple):
    path: str
    first_line: int
    lines: list[SourceLine]


class BulkJob:
    """Checks every line of the input, and that `output` is new or holds this very job."""

    def __init__(
        self, model: str | Path, pattern: str, output: Path, engine: str | None, field: str
    ) -> None:
        self.output, self._model = output, find_model(model)
        if engine == "ctranslate2":
            find_ctranslate2(self._model)
        self.record = Record(
            model=files.absolute(mirror.location_of(self._model)),
            version=int(self._model.name) if self._model.name.isdigit() else None,
            model_id=read_manifest(self._model).model_id,
            engine=engine,
            field=field,
            inputs=list(_describe(pattern, field)),
        )
        self._require_own_output()

    @property
    def part_names(self) -> list[str]:
        return [name for each in self.record.inputs for name in _part_names(each)]

    def start(self) -> tuple[list[Path], "PartWriter"]:
        """Gives the shards that are left to do, and what translates one."""
        self._write_record()
        done, shards = mirror.file_names(self.output), []
        for each in self.record.inputs:
            batches = chunked(read_source_lines(each.path, self.record.field), PART_LINES)
            for number, (name, lines) in enumerate(zip(_part_names(each), batches, strict=True)):
                if name not in done:
                    shard = Shard(each.path, number * PART_LINES + 1, lines)
                    shards.append(self.output / _PENDING / name)
                    mirror.write_file(shards[-1], gzip.compress(json.dumps(shard).encode(), 1))
        model = self._model.absolute()
        if shards and mirror.is_copy(self.output) and not mirror.is_copy(model):
            (model := self.output / _PENDING / "model").mkdir(parents=True)
            copy_folder(self._model, model)  # Workers may see nothing but the bucket.
            mirror.push(model)
        return shards, PartWriter(model, self.record.engine, self.output)

    def finish(self) -> Record:
        counts: Counter[str] = Counter()
        for name in mirror.file_names(self.output) & set(map(_notes_name, self.part_names)):
            for line in mirror.read_file(self.output / name).splitlines():
                counts.update(key for key, value in json.loads(line).items() if value)
        self.record.errors, self.record.warnings = counts["error"], counts["warnings"]
        shutil.rmtree(mirror.outline(self.output / _PENDING), ignore_errors=True)
        mirror.push(self.output / _PENDING)
        remove_unfinished(self.output)
        self._write_record()
        return self.record

    def _write_record(self) -> None:
        content = self.record.model_dump_json(indent=2) + "\n"
        mirror.write_file(self.output / RECORD_FILE, content.encode())

    def _require_own_output(self) -> None:
        names = {name for name in mirror.file_names(self.output) if not is_unfinished(Path(name))}
        if not (names or self.output.is_file()):
            return
        try:
            earlier = Record.model_validate_json(mirror.read_file(self.output / RECORD_FILE))
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            raise InputError(f"{self.output} already exists. Choose a new folder.") from None
        require_format(earlier.format_version, FORMAT_VERSION, self.output / RECORD_FILE)
        if (earlier.model_id, earlier.engine) != (self.record.model_id, self.record.engine):
            engine = f" --engine {earlier.engine}" if earlier.engine else ""
            raise InputError(
                f"{self.output} was begun with another model or engine. "
                f"To go on, pass --model {earlier.model}{engine}. Or choose a new folder."
            )
        if _content(earlier) != _content(self.record):
            raise InputError(f"{self.output} was begun on other input. Choose a new folder.")


class PartWriter:
    """Each worker gets a copy, and loads the engine."""

    def __init__(self, model: Path, engine: str | None, output: Path) -> None:
        self._model, self._engine_name, self._output = model, engine, output.absolute()

    def __call__(self, shard: Path) -> None:
        if mirror.file_exists(self._output / shard.name):
            return
        path, first_line, rows = json.loads(gzip.decompress(mirror.read_file(shard)))
        lines = [SourceLine(*row) for row in rows]
        answers = self._engine.translate([line.text for line in lines])
        notes = [
            {"file": path, "line": number, "error": each.error, "warnings": each.warnings}
            for number, each in enumerate(answers, start=first_line)
            if each.error or each.warnings
        ]
        if notes:  # First, since the part's own file says that all is done.
            self._write(_notes_name(shard.name), list(map(json.dumps, notes)))
        pairs, is_json = zip(lines, answers, strict=True), is_json_lines(path)
        self._write(shard.name, [line.with_translation(row.text, is_json) for line, row in pairs])

    def _write(self, name: str, lines: list[str]) -> None:
        mirror.write_file(self._output / name, "".join(f"{each}\n" for each in lines).encode())

    @functools.cached_property
    def _engine(self) -> Engine:
        return ENGINES.get(self._engine_name or "", load_engine)(mirror.fetch_folder(self._model))


def _describe(pattern: str, field: str) -> Iterator[InputFile]:
    if not (paths := files.matches(pattern)):
        for folder in files.matching_folders(pattern):
            raise InputError(f"{folder} is a folder. Name its files, as in '{folder}/*.txt'.")
        raise InputError(f"No file fits {pattern}. Only * is a wildcard, as in 'text/*.txt'.")
    parts = 0
    for path in paths:
        files.require_regular(path)
        with files.open_stored(path) as stream:
            checksum = stream_checksum(stream)
        lines = ilen(read_source_lines(path, field))
        yield (found := InputFile(path=path, sha256=checksum, lines=lines, first_part=parts))
        parts += len(_part_names(found))


def _part_names(file: InputFile) -> list[str]:
    numbers = range(file.first_part, file.first_part - (-file.lines // PART_LINES))
    return [f"part-{n:07d}.{'jsonl' if is_json_lines(file.path) else 'txt'}" for n in numbers]


def _notes_name(part: str) -> str:
    return f"notes-{Path(part).stem.removeprefix('part-')}.jsonl"


def _content(record: Record) -> object:
    return record.field, record.part_lines, [each.sha256 for each in record.inputs]


def describe_record(record: Record) -> str:
    lines = sum(each.lines for each in record.inputs)
    counted = f"{lines:,} line{'s' * (lines != 1)}"
    return f"{counted}: {record.errors:,} with an error, {record.warnings:,} with a warning"

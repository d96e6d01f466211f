"""A model's translations of shards, kept in the work folder, so that none is made twice."""

import contextlib
import functools
import gzip
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_transformer.errors import InputError
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import load_engine, read_description
from keras_transformer.inference.signature import GRAPH_VERSION
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage import mirror
from keras_transformer.storage.atomic import remove_folder, remove_unfinished
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.ownership import CTRANSLATE2_FILES, remove_own
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis.monolingual import content_name, read_shard
from keras_transformer.synthesis.progress import reporting_progress
from keras_transformer.text.row_warnings import MISSING_LETTER, UNTRANSLATED

TRANSLATION_FILES = f"{'[0-9a-f]' * 20}.json.gz", *CTRANSLATE2_FILES
_UNUSABLE = {UNTRANSLATED, MISSING_LETTER}  # The pairs' own checks judge the rest.


class Translations:
    """`model` is a SavedModel. Beam's workers get a copy of this object, and load the engine."""

    def __init__(self, model: Path, beam_size: int | None, workdir: Workdir) -> None:
        self._model, self.workdir = model, workdir
        described = read_description(model)
        self._beam_size = beam_size or described.decode.beam_size
        made_by = read_manifest(model).model_id, self._beam_size, GRAPH_VERSION
        self._folder = workdir.translations / fingerprint(*made_by)[:12]
        is_convertible = described.model.key_width == described.model.value_width
        self._export = self._folder / "ctranslate2" if is_convertible else model

    @contextlib.contextmanager
    def in_progress(self, shards: Sequence[Path], resume: bool) -> Iterator[None]:
        """Around all calls of `translate`: has the fastest engine's model ready, and reports."""
        if mirror.outline(self._folder).exists() and not resume:
            remove_own(self._folder, TRANSLATION_FILES)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._folder.touch()  # Those that were not used for longest are pruned.
        remove_unfinished(self._folder)
        names, is_converted = set(map(content_name, shards)), self._export != self._model
        if is_converted and self._export.exists():  # In a bucket, a kill may have left half of it.
            remove_folder(self._export)
        if is_converted and not names <= set(os.listdir(self._folder)):
            _convert(self._model, self._export)
        mirror.push(self._folder)
        with reporting_progress(self._folder, names):
            yield
        if is_converted and self._export.exists():
            remove_folder(self._export)
        mirror.push(self._folder)

    def translate(self, shard: Path) -> None:
        """Its file appears whole or not at all, even if two workers are given the same shard."""
        if mirror.file_exists(self._path(shard)):
            return
        sentences = [sentence for *_, sentence in read_shard(shard)]
        answers = self._engine.translate(sentences, self._beam_size)
        texts = ["" if _UNUSABLE.intersection(each.warnings) else each.text for each in answers]
        mirror.write_file(self._path(shard), gzip.compress(json.dumps(texts).encode()))

    def read(self, shard: Path) -> list[str]:
        """A sentence that the model refused or failed on has an empty one."""
        path = self._path(shard)
        try:
            return list(json.loads(gzip.decompress(mirror.read_file(path))))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
            raise InputError(f"{path} is damaged. Delete it and run again.") from None

    @functools.cached_property
    def _engine(self) -> Engine:
        return load_engine(mirror.fetch_folder(self._export))

    def _path(self, shard: Path) -> Path:
        return self._folder / content_name(shard)


def _convert(saved_model: Path, output: Path) -> None:
    from keras_transformer.export.ctranslate2 import export_ctranslate2  # It needs an extra.

    export_ctranslate2(*read_saved_model(saved_model), output, "int8")

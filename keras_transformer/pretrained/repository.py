"""A pretrained model's files: in a folder, or on the Hugging Face Hub."""

import json
import os
import pickle
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import yaml
from safetensors import SafetensorError
from safetensors.numpy import load_file

from keras_transformer.errors import InputError
from keras_transformer.pretrained.family import Array, UnsupportedError
from keras_transformer.pretrained.hub import HUB, download, first_line, without_progress_bars
from keras_transformer.pretrained.pytorch_file import read_pytorch_file

CONFIG_FILE = "config.json"
TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
CARD_FILE = "README.md"
WEIGHTS_FILE = "model.safetensors"
# All that is ever downloaded beside the weights and `tokenizer.json`. None of it is code.
_SMALL_FILES = (
    CONFIG_FILE,
    TOKENIZER_CONFIG_FILE,
    CARD_FILE,
    "vocab.json",
    "*.spm",
    "spiece.model",
)
_WEIGHTS_FILES = WEIGHTS_FILE, "pytorch_model.bin"  # Each may be in shards, with an index.
_DAMAGE = (
    ValueError, LookupError, TypeError, AttributeError, EOFError, OverflowError, MemoryError,
    pickle.UnpicklingError, struct.error, zipfile.BadZipFile,
)  # fmt: skip


def is_pretrained(name: str | os.PathLike[str]) -> bool:
    """As against one of this project's exports. CTranslate2's has a config.json too."""
    has_config = Path(name, CONFIG_FILE).is_file() and not Path(name, "model.bin").exists()
    return os.fspath(name).startswith(HUB) or has_config


class Repository:
    """`name` is a folder, or `hf://OWNER/NAME` with an optional `@REVISION`."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name = os.fspath(name)
        self.revision: str | None = None
        if self.name.startswith(HUB):
            self.name, _, wanted = self.name.partition("@")
            with without_progress_bars():
                self.folder = download(self.name, wanted or None, *_SMALL_FILES)
            self.revision = self.folder.name  # The cache names a snapshot by its commit.
        elif os.path.isdir(self.name):
            self.folder = Path(self.name).resolve()
        else:
            raise InputError(f"{self.name} is not a folder. A model on the Hub is {HUB}OWNER/NAME.")

    @property
    def pinned_name(self) -> str:
        """One that means the same files at any time, and from any working directory."""
        return f"{self.name}@{self.revision}" if self.revision else str(self.folder)

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def read(self, file: str) -> bytes:
        return self._path(file).read_bytes()

    def read_json(self, file: str) -> dict[str, Any]:
        with self.reading(file):
            return {**json.loads(self.read(file))}

    def tokenizer_config(self) -> dict[str, Any]:
        """Empty if there is none."""
        return self.read_json(TOKENIZER_CONFIG_FILE) if self.has(TOKENIZER_CONFIG_FILE) else {}

    def card(self) -> dict[str, Any]:
        """The model card's metadata. Empty if there is none."""
        with self.reading(CARD_FILE, yaml.YAMLError):
            return (
                self.has(CARD_FILE) and huggingface_hub.metadata_load(self._path(CARD_FILE))
            ) or {}

    def fetch(self, *files: str) -> None:
        """Downloads those that the repository has, and the cache does not."""
        if self.revision and not all(map(self.has, files)):
            download(self.name, self.revision, *files)

    def weights_files(self) -> list[str]:
        """Downloads them, if they are not in the cache."""
        for name in _WEIGHTS_FILES:
            index = f"{name}.index.json"
            if not (self.has(name) or self.has(index)):
                self.fetch(name, index)
            if self.has(name):
                return [name]
            if self.has(index):
                with self.reading(index):
                    shards = sorted(
                        set(map(os.path.basename, self.read_json(index)["weight_map"].values()))
                    )
                self.fetch(*shards)
                return shards
        raise InputError(f"{self.name} has no {' and no '.join(_WEIGHTS_FILES)}.")

    def read_weights(self) -> dict[str, Array]:
        weights: dict[str, Array] = {}
        for file in self.weights_files():
            read = load_file if file.endswith(".safetensors") else read_pytorch_file
            with self.reading(file, SafetensorError):
                weights |= read(self._path(file))
        return weights

    @contextmanager
    def reading(self, file: str, *errors: type[Exception]) -> Iterator[None]:
        """Names the file in whatever its damage causes."""
        caught: tuple[type[Exception], ...] = (*_DAMAGE, *errors)
        try:
            yield
        except InputError:
            raise
        except UnsupportedError as error:
            raise InputError(f"{self.name}/{file} has {error}, which is not supported.") from None
        except caught as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise InputError(f"{self.name}/{file} cannot be read: {cause}.") from None

    def _path(self, file: str) -> Path:
        if not self.has(file):
            raise InputError(f"{self.name} has no {file}.")
        with (self.folder / file).open("rb") as content:
            if content.read(24) == b"version https://git-lfs.":
                raise InputError(f"{self.name}/{file} is only a pointer. Run `git lfs pull` there.")
        return self.folder / file

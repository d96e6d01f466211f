"""Reads `pytorch_model.bin` without PyTorch. It is a pickle, which may build only tensors here."""

import collections
import pickle
import struct
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import ml_dtypes
import numpy as np

from keras_transformer.pretrained.family import Array

_STORAGES = {
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,  # Importing it also lets safetensors read that type.
    "DoubleStorage": np.float64,
    "LongStorage": np.int64,
}


class _Tensor(NamedTuple):
    key: str  # Of its storage.
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def view(self, storage: bytes) -> Array:
        """NumPy refuses a view that reaches outside the storage."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, storage, self.offset * size, strides)


class _TensorsOnly(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype[Any]] = {}  # Of each storage.

    def find_class(self, module: str, name: str) -> object:
        match module, name:
            case "collections", "OrderedDict":
                return collections.OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda key, offset, shape, strides, *_: _Tensor(
                    key, self.dtypes[key], offset, shape, strides
                )
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGES:
                return name
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only tensors are read")

    def persistent_load(self, storage: tuple[Any, ...]) -> str:
        _, kind, key, *_ = storage
        self.dtypes[key] = np.dtype(_STORAGES[kind])
        return str(key)


def read_pytorch_file(path: Path) -> dict[str, Array]:
    tensors, storages = _read_archive(path) if zipfile.is_zipfile(path) else _read_stream(path)
    return {name: tensor.view(storages[tensor.key]) for name, tensor in tensors.items()}


def _read_archive(path: Path) -> tuple[dict[str, _Tensor], dict[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as file:
            unpickler = _TensorsOnly(file)  # type: ignore[arg-type]
            tensors = unpickler.load()
        return tensors, {key: archive.read(f"{root}/data/{key}") for key in unpickler.dtypes}


def _read_stream(path: Path) -> tuple[dict[str, _Tensor], dict[str, bytes]]:
    """The format before PyTorch 1.6, which the first OPUS-MT models are in."""
    with path.open("rb") as file:
        for _ in ("magic number", "protocol", "system"):
            _TensorsOnly(file).load()
        unpickler, storages = _TensorsOnly(file), {}
        tensors = unpickler.load()
        for key in _TensorsOnly(file).load():
            (count,) = struct.unpack("<q", file.read(8))
            storages[key] = file.read(count * unpickler.dtypes[key].itemsize)
        return tensors, storages

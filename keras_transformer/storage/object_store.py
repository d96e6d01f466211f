"""Objects in a bucket, by their addresses. obstore takes credentials from the environment."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from keras_transformer.errors import InputError, StoreError

SCHEMES = "s3", "gs"
_BLOCK_BYTES = 2**23  # Each request has 30 s, so a large object goes in blocks.
_RETRIES: Any = {
    "max_retries": 6,
    "backoff": {"init_backoff": timedelta(seconds=0.2), "base": 2},
    "retry_timeout": timedelta(seconds=45),
}
_ADDRESS = re.compile(rf"((?:{'|'.join(SCHEMES)})://[\w][\w.-]*)(?:/(.*))?", re.DOTALL)
_DENIED = re.compile(r"\b40[13] (?:Unauthorized|Forbidden)")


class Stored(NamedTuple):
    size: int
    tag: str  # It changes with the content.
    modified: float


def is_address(location: str) -> bool:
    return location.startswith(tuple(f"{scheme}://" for scheme in SCHEMES))


def split_address(address: str) -> tuple[str, str]:
    """The bucket's address, and the key. A refusal does not repeat what may hold a password."""
    found = _ADDRESS.fullmatch(address.rstrip("/"))
    if not found or (found[2] and {"", ".", ".."} & {*found[2].split("/")}):
        raise InputError(
            "An address must be s3://BUCKET/PATH or gs://BUCKET/PATH, without credentials, "
            "`..` or `//`."
        )
    return found[1], found[2] or ""


def has_been_used() -> bool:
    return bool(_store.cache_info().currsize)


def list_objects(address: str) -> dict[str, Stored]:
    """All that lie below it, by their addresses."""
    with _calling(address) as (store, key):
        found = store.list(key or None).collect()
    # "Create folder" in a store's console makes an empty object, which is no file.
    folders = {key, *(str(up) for each in found for up in PurePosixPath(each["path"]).parents)}
    files = (each for each in found if each["size"] or each["path"] not in folders)
    return {f"{split_address(address)[0]}/{each['path']}": _described(each) for each in files}


def list_folders(address: str) -> list[str]:
    """The names of those directly below it."""
    with _calling(address) as (store, key):
        prefixes = store.list_with_delimiter(key or None)["common_prefixes"]
    return [each.rpartition("/")[2] for each in prefixes]


def exists(address: str) -> bool:
    try:
        with _calling(address) as (store, key):
            store.head(key)
    except FileNotFoundError:
        return False
    return True


def describe(address: str) -> Stored:
    with _calling(address) as (store, key):
        return _described(store.head(key))


def read(address: str) -> bytes:
    with open_object(address) as stream:
        return stream.read()


def open_object(address: str) -> BinaryIO:
    with _calling(address) as (store, key):
        if (head := store.head(key))["size"] <= _BLOCK_BYTES:  # Whichever version it is by now.
            return io.BytesIO(store.get(key).bytes())
    return io.BufferedReader(_Blocks(address, head), _BLOCK_BYTES)


def write(address: str, content: bytes | Path) -> str:
    """The object appears whole or not at all. Gives its tag."""
    with _calling(address) as (store, key):
        return _tag(store.put(key, content, chunk_size=_BLOCK_BYTES, max_concurrency=4))


def create(address: str, content: bytes) -> bool:
    """A conditional write: of all who try to create one object, only one does."""
    from obstore import exceptions

    with _calling(address) as (store, key):
        try:
            store.put(key, content, mode="create")
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            return read(address) == content  # A retry, after an answer was lost.
    return True


def copy(source: str, destination: str) -> None:
    """Within one bucket."""
    with _calling(source) as (store, key):
        store.copy(key, split_address(destination)[1])


def delete(address: str) -> None:
    with contextlib.suppress(FileNotFoundError), _calling(address) as (store, key):
        store.delete(key)


class _Blocks(io.RawIOBase):
    """Reads an object by ranges, each from the same version of it."""

    def __init__(self, address: str, head: Any) -> None:
        self._address, self._head, self._position = address, head, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = int((0, self._position, self._head["size"])[whence] + offset)
        return self._position

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK_BYTES), b""))

    def readinto(self, buffer: Any, /) -> int:
        start = self._position
        end = min(start + min(len(buffer), _BLOCK_BYTES), int(self._head["size"]))
        if end <= start:
            return 0
        options = {"range": (start, end), "if_match": self._head["e_tag"]}
        with _calling(self._address) as (store, key):
            buffer[: end - start] = memoryview(store.get(key, options=options).bytes())
        self._position = end
        return end - start


@contextlib.contextmanager
def _calling(address: str) -> Iterator[tuple[Any, str]]:
    """obstore's own messages run to many lines, and may quote the server on the credentials."""
    from obstore import exceptions

    bucket, key = split_address(address)
    try:
        yield _store(bucket), key
    except (FileNotFoundError, exceptions.NotFoundError):
        raise FileNotFoundError(2, "No such file or directory", address) from None
    except exceptions.PreconditionError:
        raise StoreError(f"{address} changed while it was read. Run the command again.") from None
    except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
        raise _denied(bucket) from None
    except exceptions.BaseError as error:
        raise _explained(error, bucket) from None


def _denied(bucket: str) -> InputError:
    return InputError(f"{bucket} refuses the credentials in the environment.")


def _explained(error: Exception, bucket: str) -> Exception:
    if _DENIED.search(str(error)):
        return _denied(bucket)
    if re.search("169.254.169.254|metadata.google.internal|token request", str(error)):
        return InputError(f"The environment has no usable credentials for {bucket}.")
    if "NoSuchBucket" in str(error):
        return InputError(f"{bucket} does not exist.")
    if "BadScheme" in str(error):
        return InputError(f"The endpoint for {bucket} is plain HTTP. Set AWS_ALLOW_HTTP=true.")
    if "redirect" in str(error):
        return InputError(f"{bucket} is in another region. Set AWS_REGION.")
    if status := re.search(r"status code: (\d{3}[\w ]*)", str(error)):
        return StoreError(f"{bucket} answered {status[1]}. Run the command again.")
    return StoreError(f"{bucket} does not answer. Once it does, run the command again.")


@functools.cache
def _store(bucket: str) -> Any:
    from obstore import exceptions, store

    try:
        return store.from_url(bucket, retry_config=_RETRIES)
    except exceptions.BaseError:
        raise InputError(f"The environment's settings for {bucket} cannot be read.") from None


def _described(meta: Any) -> Stored:
    return Stored(meta["size"], _tag(meta), meta["last_modified"].timestamp())


def _tag(meta: Any) -> str:
    return str(meta["e_tag"]).strip('"')

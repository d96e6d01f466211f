"""The bytes of a `tf.train.Example`, put together without the message, in a third of the time."""

import functools
import struct
from collections.abc import Iterable

# The fields of tf.train.Feature, in feature.proto.
_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = 1, 2, 3
_CONTINUED = bytes(range(0x80, 0x100))  # Every byte of a packed integer but its last.


def example(*features: bytes) -> bytes:
    joined = b"".join(features)
    return _field_start(1, len(joined)) + joined


def bytes_feature(name: str, value: bytes) -> bytes:
    return _feature_start(name, _BYTES_LIST, len(value)) + value


def float_feature(name: str, value: float) -> bytes:
    return _feature_start(name, _FLOAT_LIST, 4) + struct.pack("<f", value)


def integers_feature(name: str, packed: bytes) -> bytes:
    return _feature_start(name, _INT64_LIST, len(packed)) + packed


def pack(integers: Iterable[int]) -> bytes:
    """As protobuf's varints. Joining two results packs both lists."""
    return b"".join(map(_cached_varint, integers))


def count_packed(packed: bytes) -> int:
    return len(packed.translate(None, _CONTINUED))


def varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first. The number is not negative."""
    written = []
    while number > 0x7F:
        written.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*written, number])


_cached_varint = functools.cache(varint)  # For token ids, of which there are few.


@functools.cache
def _field_start(field: int, length: int) -> bytes:
    return varint(field << 3 | 2) + varint(length)


@functools.cache
def _feature_start(name: str, kind: int, length: int) -> bytes:
    """What stands before a feature's values, from the inside out: it depends on their length."""
    start = _field_start(1, length)
    start = _field_start(kind, len(start) + length) + start
    key = _field_start(1, len(name)) + name.encode()
    start = key + _field_start(2, len(start) + length) + start
    return _field_start(1, len(start) + length) + start

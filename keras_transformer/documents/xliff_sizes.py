"""The limits that an XLIFF unit sets on the size of its target."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from keras_transformer.documents.xliff_segments import Segment

# A character takes at least a pixel, and tools that name no unit mostly mean characters.
_CHARACTER_UNITS = "char", "glyph", "col", "pixel"
_MAXIMUM = re.compile(r"(?:\d+,)?\s*(\d{1,9})")  # XLIFF 2 may give a minimum first.


class SizeLimit(NamedTuple):
    most: int
    unit: str  # "characters" or "bytes".

    def size(self, text: str) -> int:
        return len(text.encode() if self.unit == "bytes" else text)


def size_limits(segment: Segment) -> Iterator[SizeLimit]:
    """They hold for all of the unit's segments together."""
    own = {name.rpartition(":")[2]: value for name, value in segment.unit.attributes.items()}
    attributes = {**segment.inherited, **own}
    width_unit = attributes.get("size-unit", "pixel")
    units = {
        "characters": ["sizeRestriction", "maxlengthchars"]
        + ["maxwidth"] * (width_unit in _CHARACTER_UNITS),
        "bytes": ["storageRestriction", "maxbytes"] + ["maxwidth"] * (width_unit == "byte"),
    }
    for unit, names in units.items():
        for name in names:
            if (found := _MAXIMUM.fullmatch(attributes.get(name, ""))) and int(found[1]):
                yield SizeLimit(int(found[1]), unit)

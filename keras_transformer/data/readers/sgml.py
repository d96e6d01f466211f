"""One side of a test set: a sentence on each line, or the SGML in which WMT published them."""

import re
from pathlib import Path

from keras_transformer.data.lines import read_lines
from keras_transformer.errors import InputError

_SGML = re.compile(r"<(?:src|ref|tst)set\b", re.IGNORECASE)
_XML = re.compile(r"<(?:\?xml|mteval|dataset)\b")
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*)</seg>", re.IGNORECASE)


def read_segments(path: Path) -> dict[int, str]:
    """Each sentence, by the number of its line."""
    lines = dict(enumerate(read_lines(path), start=1))
    first = next(filter(None, lines.values()), "")
    if _XML.match(first):
        raise InputError(f"{path} is XML. Save its sentences as text, one on each line.")
    if not (_SGML.match(first) or ".sgm" in map(str.lower, path.suffixes)):
        return lines
    segments = {}
    for number, line in lines.items():
        if found := _SEGMENT.fullmatch(line):
            # WMT's files are not escaped, and sacreBLEU leaves their entities alone too.
            segments[number] = " ".join(found[1].split())
        elif "<seg" in line.lower():
            raise InputError(f"{path}, line {number:,}: a <seg> must be alone on one line.")
    if not segments:
        raise InputError(f"{path} has no <seg> elements, as the .sgm files of WMT have.")
    return segments

"""A memory's matches in XLIFF: 1.2's `alt-trans`, and 2's Translation Candidates module."""

import re
from collections.abc import Sequence
from xml.sax.saxutils import escape, quoteattr

from keras_transformer.documents.document import Edit, Match
from keras_transformer.documents.xliff_segments import Segment
from keras_transformer.documents.xml_tree import Element

_NAMESPACE = "urn:oasis:names:tc:xliff:matches:2.0"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def alternative(segment: Segment, match: Match) -> str:
    attributes = {"match-quality": f"{match.similarity}%"}
    if mid := segment.source.attributes.get("mid"):
        attributes["mid"] = mid
    prefix = segment.whole_source.prefix
    return _element(f"{prefix}alt-trans", attributes, match, prefix)


def candidates(unit: Element, matches: Sequence[tuple[str, Match]]) -> Edit:
    """Each comes with its segment's id. A module's element goes before all else in a unit."""
    present = unit.child("matches")
    name = f"{present.prefix if present and present.content else 'mtc:'}match"
    added = "".join(
        _element(
            name, {"ref": f"#{to}", "type": "tm", "similarity": f"{m.similarity}"}, m, unit.prefix
        )
        for to, m in matches
    )
    if present and present.content:
        return Edit(present.content_end, present.content_end, added)
    whole = f'<mtc:matches xmlns:mtc="{_NAMESPACE}">{added}</mtc:matches>'
    return Edit(unit.content_start, unit.content_start, whole)


def _element(name: str, attributes: dict[str, str], match: Match, prefix: str) -> str:
    attributes = attributes | {"origin": match.origin}
    written = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
    sides = "".join(
        f"<{prefix}{side}>{escape(text)}</{prefix}{side}>"
        for side, text in (("source", match.source), ("target", match.target))
    )
    return _NOT_XML.sub("", f"<{name}{written}>{sides}</{name}>")

"""The segments of an XLIFF 1.2 or 2 file, each with its source, its target and its attributes."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from keras_transformer.documents.xml_tree import Element, XmlTree
from keras_transformer.errors import InputError

PAIRS = "g", "pc", "mrk"  # The inline elements that hold text. The others hold native code.
# A group passes these on to its units.
_INHERITED = "translate", "xml:space", "maxwidth", "maxbytes", "size-unit"


class Segment(NamedTuple):
    """A `segment` of XLIFF 2. In 1.2, a `<mrk mtype="seg">`, or a `trans-unit` that has none."""

    unit: Element  # The `trans-unit` or the `unit`.
    holder: Element  # The parent of `whole_source`: the `trans-unit` or the `segment`.
    whole_source: Element  # The `seg-source` if there is one, whose segments the target must have.
    whole_target: Element | None
    source: Element  # The `mrk`, or else the whole.
    target: Element | None
    definition: Element | None  # Trados keeps a segment's status in an `<sdl:seg>`.
    inherited: Mapping[str, str]

    @property
    def is_version_2(self) -> bool:
        return self.holder.name == "segment"

    @property
    def keeps_space(self) -> bool:
        space = self.whole_source.attributes.get("xml:space", self.inherited.get("xml:space"))
        return space == "preserve"


class XliffFile(NamedTuple):
    """A `file` element."""

    element: Element
    source_language: str
    target_language: str  # Empty if the file declares none.

    def segments(self) -> Iterator[Segment]:
        """Those of the units that are not marked `translate="no"`."""
        return _segments(self.element, self.element, {})


def xliff_files(tree: XmlTree, name: str) -> list[XliffFile]:
    if tree.root.name != "xliff":
        raise InputError(f"{name}, line {tree.root.line:,}: <{tree.root.name}> is not <xliff>.")
    return [
        XliffFile(
            file,
            file.attributes.get("source-language") or tree.root.attributes.get("srcLang", ""),
            file.attributes.get("target-language") or tree.root.attributes.get("trgLang", ""),
        )
        for file in tree.root.children("file")
    ]


def is_deleted(element: Element) -> bool:
    """Whether it is a tracked deletion, as Trados, memoQ and others mark one."""
    kinds = (value for name, value in element.attributes.items() if name.endswith("type"))
    return element.name == "del" or (
        element.name == "mrk" and any(re.search(r"(?i)\bdel(?:et\w+)?\b", each) for each in kinds)
    )


def holds_text(element: Element) -> bool:
    return element.name in (*PAIRS, "ins") and not is_deleted(element)


def visible_text(element: Element | None) -> str:
    """Without native code and tracked deletions."""
    return "".join(
        part if isinstance(part, str) else visible_text(part if holds_text(part) else None)
        for part in (element.content if element else ())
    )


def marked_segments(element: Element) -> Iterator[Element]:
    for child in element.children(*PAIRS):
        yield from [child] if child.attributes.get("mtype") == "seg" else marked_segments(child)


def _segments(element: Element, parent: Element, inherited: Mapping[str, str]) -> Iterator[Segment]:
    own = {name: element.attributes[name] for name in _INHERITED if name in element.attributes}
    inherited = {**inherited, **own} if own else inherited
    if element.name not in ("trans-unit", "segment"):
        for child in element.children("body", "group", "trans-unit", "unit", "segment"):
            yield from _segments(child, element, inherited)
        return
    source, target = element.child("seg-source") or element.child("source"), element.child("target")
    if not source or inherited.get("translate") == "no":
        return
    definitions = {
        # The halves of a segment that was split are "1 a" here, and "1_x0020_a" in their marks.
        each.attributes.get("id", "").replace(" ", "_x0020_"): each
        for group in element.children("seg-defs")
        for each in group.children("seg")
    }
    unit = parent if element.name == "segment" else element
    first = next(iter(definitions.values()), None)
    whole = Segment(unit, element, source, target, source, target, first, inherited)
    marks = list(marked_segments(source))
    targets = (
        {each.attributes.get("mid"): each for each in marked_segments(target)} if target else {}
    )
    is_written = visible_text(target).strip() not in ("", visible_text(source).strip())
    if not marks or (is_written and not targets):
        yield whole
        return
    for mark in marks:
        mid = mark.attributes.get("mid")
        # A target that a person wrote is not rebuilt for the sake of a mark that it lacks.
        if mid in targets or not is_written:
            definition = definitions.get(mid or "")
            yield whole._replace(source=mark, target=targets.get(mid), definition=definition)

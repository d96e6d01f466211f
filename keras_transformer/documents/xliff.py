"""XLIFF 1.2 and 2."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keras_transformer.documents.document import Document, Edit, Unit, apply_edits
from keras_transformer.documents.neutral import NeutralText
from keras_transformer.documents.xml_tree import Element, XmlTree, with_attributes
from keras_transformer.errors import InputError

_UNTRANSLATED = "new", "needs-translation", "initial"
_MT_STATE_V1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_MT_STATE_V2 = {"state": "translated", "subState": "keras-transformer:mt"}
_PAIRS = "g", "pc", "mrk"
_HALVES_OF_PAIRS = "bx", "ex", "bpt", "ept", "it", "sc", "ec", "sm", "em"
_WRAP = re.compile(r"(?<![ \t])[ \t]*\n[ \t]+")


class Segment(NamedTuple):
    """A `trans-unit` of XLIFF 1.2, or a `segment` of XLIFF 2."""

    element: Element
    source: Element  # The `seg-source` if there is one, since the target must have its segments.
    target: Element | None
    keeps_space: bool

    @property
    def state(self) -> dict[str, str]:
        """The attributes of the element that holds the state, which differs by XLIFF version."""
        holder = self.element if self.element.name == "segment" else self.target
        return holder.attributes if holder else {}

    def is_untranslated(self) -> bool:
        """Also true for a new target that copies its source, as many tools prefill it."""
        written = self.target.text().strip() if self.target else ""
        is_new = self.state.get("state") in _UNTRANSLATED
        has_code = self.target and next(self.target.descendants("x", "ph"), None)
        return not (written or has_code) or (is_new and written == self.source.text().strip())

    def is_finished(self) -> bool:
        """Neither a suggestion, nor waiting for a translator or for review."""
        state = self.state.get("state", "")
        if (
            state in ("final", "signed-off", "reviewed")
            or self.element.attributes.get("approved") == "yes"
        ):
            return not self.is_untranslated()
        origin = self.state.get("state-qualifier", "") + self.state.get("subState", "")
        is_suggested = re.search(r"fuzzy|suggestion|rejected|\bmt\b", origin)
        is_pending = state in _UNTRANSLATED or state.startswith("needs-")
        return not (self.is_untranslated() or is_pending or is_suggested)


class XliffFile(NamedTuple):
    """A `file` element."""

    element: Element
    source_language: str
    target_language: str  # Empty if the file declares none.

    def segments(self) -> Iterator[Segment]:
        """The segments that are not marked `translate="no"`."""
        return _segments(self.element, translate="yes", space="default")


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


def _segments(element: Element, translate: str, space: str) -> Iterator[Segment]:
    translate = element.attributes.get("translate", translate)
    space = element.attributes.get("xml:space", space)
    if element.name not in ("trans-unit", "segment"):
        for child in element.children("body", "group", "trans-unit", "unit", "segment"):
            yield from _segments(child, translate, space)
    elif (source := element.child("seg-source") or element.child("source")) and translate != "no":
        keeps_space = source.attributes.get("xml:space", space) == "preserve"
        yield Segment(element, source, element.child("target"), keeps_space)


class Xliff(Document):
    def _read(self, content: bytes) -> None:
        self._tree = XmlTree(content, self.name)
        files = xliff_files(self._tree, self.name)
        self.languages = {(file.source_language, file.target_language) for file in files}
        self._segments = [
            each for file in files for each in file.segments() if each.is_untranslated()
        ]
        self._segments = [each for each in self._segments if each.source.text().strip()]
        self._texts = [
            self._inline(each.source, each.keeps_space, NeutralText()) for each in self._segments
        ]
        self.units = [
            Unit(text.row, each.source.line)
            for text, each in zip(self._texts, self._segments, strict=True)
        ]

    def prepare_translation(self, index: int, translation: str) -> str:
        return self._texts[index].restore(translation)

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits = [
            edit
            for segment, translation in zip(self._segments, translations, strict=True)
            if translation is not None
            for edit in self._edits(segment, translation)
        ]
        root = self._tree.root  # XLIFF 2 allows no target without a target language.
        lacks_language = "srcLang" in root.attributes and "trgLang" not in root.attributes
        if edits and lacks_language and self.target_language:
            edits.append(self._set_attributes(root, {"trgLang": self.target_language}))
        return apply_edits(self._tree.text, edits).encode(self._tree.encoding, "xmlcharrefreplace")

    def _inline(self, element: Element, keeps_space: bool, text: NeutralText) -> NeutralText:
        written = self._tree.text
        for part in element.content:
            if isinstance(part, str):
                text.add_text(part if keeps_space else _WRAP.sub(" ", part))
                continue
            whole, attributes = written[part.start : part.end], part.attributes
            if attributes.get("translate") == "no" or attributes.get("mtype") == "protected":
                text.add_word(whole)
            elif part.name in _PAIRS and part.content:
                text.open(part.name, written[part.start : part.content_start])
                self._inline(part, keeps_space, text).close(
                    part.name, written[part.content_end : part.end]
                )
            elif attributes.get("ctype") == "lb" or attributes.get("subType") == "xlf:lb":
                text.add_break(whole)
            elif part.name in _HALVES_OF_PAIRS + _PAIRS:
                text.add_lone_tag(whole)
            else:
                text.add_empty(whole)
        return text

    def _edits(self, segment: Segment, translation: str) -> Iterator[Edit]:
        written, source, target = self._tree.text, segment.source, segment.target
        name = f"{source.prefix}target"
        tag = written[target.start : target.content_start] if target else f"<{name}>"
        if not target and "xml:space" in source.attributes:
            tag = with_attributes(
                tag, {"xml:space": "preserve" if segment.keeps_space else "default"}
            )
        is_version_2 = segment.element.name == "segment"
        if is_version_2:
            yield self._set_attributes(segment.element, _MT_STATE_V2)
        elif segment.element.attributes.get("approved") == "yes":
            yield self._set_attributes(segment.element, {"approved": "no"})
        whole = (
            f"{with_attributes(tag, {} if is_version_2 else _MT_STATE_V1)}{translation}</{name}>"
        )
        if target:
            yield Edit(target.start, target.end, whole)
        else:
            before = written[segment.element.content_start : source.start]
            yield Edit(source.end, source.end, before[len(before.rstrip()) :] + whole)

    def _set_attributes(self, element: Element, attributes: dict[str, str]) -> Edit:
        tag = self._tree.text[element.start : element.content_start]
        return Edit(element.start, element.content_start, with_attributes(tag, attributes))

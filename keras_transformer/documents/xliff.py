"""XLIFF 1.2 and 2."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from keras_transformer.documents.document import Document, Edit, Match, Unit, apply_edits
from keras_transformer.documents.neutral import escape_xml
from keras_transformer.documents.prose import is_prose
from keras_transformer.documents.xliff_codes import InlineText, follow_protection
from keras_transformer.documents.xliff_matches import alternative, candidates
from keras_transformer.documents.xliff_segments import (
    Segment,
    marked_segments,
    visible_text,
    xliff_files,
)
from keras_transformer.documents.xliff_sizes import SizeLimit, size_limits
from keras_transformer.documents.xliff_status import (
    draft_attributes,
    is_locked,
    is_untranslated,
    target_attributes,
)
from keras_transformer.documents.xml_tree import Element, XmlTree, with_attributes

_AUTHOR = "keras-transformer"


@dataclass
class _OpenSegment:
    """One that is to be translated."""

    segment: Segment
    text: InlineText
    sizes: dict[SizeLimit, int]  # Of its unit's target so far. The unit's segments share it.
    notes: list[str] = field(default_factory=list)
    match: Match | None = None

    @property
    def is_exact(self) -> bool:
        return bool(self.match and self.match.approved and not self.notes)

    @property
    def name(self) -> str:
        """In XLIFF 2, the id that a match refers to."""
        return self.segment.holder.attributes.get("id") or f"kt{self.segment.holder.start}"


class Xliff(Document):
    def _read(self, content: bytes) -> None:
        self._tree = XmlTree(content, self.name)
        files = xliff_files(self._tree, self.name)
        self.languages = {(file.source_language, file.target_language) for file in files}
        segments = (each for file in files for each in file.segments())
        by_unit = itertools.groupby(segments, lambda each: each.unit.start)
        self._open = [each for _, unit in by_unit for each in self._open_segments(list(unit))]
        self.units = [Unit(each.text.row, each.segment.source.line) for each in self._open]

    def prepare_translation(self, index: int, translation: str) -> str:
        return self._open[index].text.restore(translation)[0]

    def review(self, index: int, translation: str, notes: Sequence[str]) -> list[str]:
        opened, own = self._open[index], []
        for limit in opened.sizes:
            opened.sizes[limit] += limit.size(visible_text(opened.text.restore(translation)[1]))
            if (size := opened.sizes[limit]) > limit.most:
                own.append(f"its translation has {size:,} {limit.unit}, and {limit.most:,} fit")
        opened.notes = [*notes, *own]
        return own

    def write(self, translations: Sequence[str | None]) -> bytes:
        both = zip(self._open, translations, strict=True)
        done = [(each, text) for each, text in both if text is not None]
        for index, match in self.matches.items():
            self._open[index].match = match
        drafts = {}
        for each, _ in done:
            for element, attributes in draft_attributes(each.segment, each.is_exact):
                named = {"id": each.name} if each.match and each.segment.is_version_2 else {}
                drafts[element.start] = element, attributes | named
        edits = list(itertools.starmap(self._set_attributes, drafts.values()))
        for _, group in itertools.groupby(done, lambda pair: pair[0].segment.unit.start):
            unit = list(group)
            notes = list(dict.fromkeys(note for each, _ in unit for note in each.notes))
            first = unit[0][0].segment
            if first.is_version_2:
                edits += [self._target([(each.segment, text)], []) for each, text in unit]
                edits += [self._unit_notes(first.unit, notes)] if notes else []
                matches = [(each.name, each.match) for each, _ in unit if each.match]
                edits += [candidates(first.unit, matches)] if matches else []
            else:
                after = [_note(first.source.prefix, f'from="{_AUTHOR}"', each) for each in notes]
                after += [alternative(each.segment, each.match) for each, _ in unit if each.match]
                targets = [(each.segment, text) for each, text in unit]
                edits.append(self._target(targets, after, all(each.is_exact for each, _ in unit)))
        root = self._tree.root  # XLIFF 2 allows no target without a target language.
        lacks_language = "srcLang" in root.attributes and not root.attributes.get("trgLang")
        if edits and lacks_language and self.target_language:
            edits.append(self._set_attributes(root, {"trgLang": self.target_language}))
        return apply_edits(self._tree.text, edits).encode(self._tree.encoding, "xmlcharrefreplace")

    def _open_segments(self, unit: list[Segment]) -> Iterator[_OpenSegment]:
        sizes = dict.fromkeys(size_limits(unit[0]), 0)
        protected: set[str] = set()
        # In XLIFF 2, a protected stretch may start or end between two segments.
        between = unit[0].unit.children("ignorable")[::-1]
        for each in unit:
            while between and between[-1].start < each.source.start:
                follow_protection(between.pop(), protected)
            if _needs_translating(each):
                yield _OpenSegment(each, InlineText(each, self._tree.text, protected), sizes)
            else:
                follow_protection(each.source, protected)
                for limit in sizes:
                    sizes[limit] += limit.size(visible_text(each.target))

    def _target(
        self, translated: list[tuple[Segment, str]], after: list[str], is_exact: bool = False
    ) -> Edit:
        """The one `target` of these segments, and the elements of XLIFF 1.2 that follow it."""
        written, (first, content) = self._tree.text, translated[0]
        source, target = first.whole_source, first.whole_target
        if first.source is not source:
            content = self._marked_content(translated)
        name = f"{(target or source).prefix}target"
        tag = written[target.start : target.content_start] if target else f"<{name}>"
        attributes = target_attributes(first, is_exact)
        if not target and "xml:space" in source.attributes:
            attributes = {"xml:space": "preserve" if first.keeps_space else "default", **attributes}
        indent = self._space_before(source)
        whole = f"{with_attributes(tag, attributes)}{content}</{name}>" + "".join(
            indent + each for each in after
        )
        if target:
            return Edit(target.start, target.end, whole)
        return Edit(source.end, source.end, indent + whole)

    def _marked_content(self, translated: list[tuple[Segment, str]]) -> str:
        """A target's marks with their translations. A target that lacks one gets the source's."""
        written, first = self._tree.text, translated[0][0]
        source, target = first.whole_source, first.whole_target
        frame = target if target and all(each.target for each, _ in translated) else source
        contents = {
            mark.attributes.get("mid"): written[mark.content_start : mark.content_end]
            for mark in (marked_segments(target) if target and frame is source else ())
        }
        marks = ((each.source if frame is source else each.target, t) for each, t in translated)
        translations = {mark.start: text for mark, text in marks if mark}
        edits = []
        for mark in marked_segments(frame):
            if mark.start in translations or frame is source:
                kept = contents.get(mark.attributes.get("mid"), "")
                tag = with_attributes(written[mark.start : mark.content_start], {})
                whole = f"{tag}{translations.get(mark.start, kept)}</{mark.prefix}mrk>"
                offset = frame.content_start
                edits.append(Edit(mark.start - offset, mark.end - offset, whole))
        return apply_edits(written[frame.content_start : frame.content_end], edits)

    def _unit_notes(self, unit: Element, notes: list[str]) -> Edit:
        """XLIFF 2 has them in one element, before the unit's codes and segments."""
        added = "".join(_note(unit.prefix, f'category="{_AUTHOR}"', each) for each in notes)
        first = unit.children("notes", "originalData", "segment", "ignorable")[0]
        if first.name == "notes" and first.content:
            return Edit(first.content_end, first.content_end, added)
        whole = f"<{unit.prefix}notes>{added}</{unit.prefix}notes>"
        if first.name == "notes":
            return Edit(first.start, first.end, whole)
        return Edit(first.start, first.start, whole + self._space_before(first))

    def _space_before(self, element: Element) -> str:
        start = element.start
        while self._tree.text[start - 1].isspace():
            start -= 1
        return self._tree.text[start : element.start]

    def _set_attributes(self, element: Element, attributes: dict[str, str]) -> Edit:
        tag = with_attributes(self._tree.text[element.start : element.content_start], attributes)
        is_empty = element.end == element.content_start
        return Edit(element.start, element.content_start, f"{tag[:-1]}/>" if is_empty else tag)


def _needs_translating(segment: Segment) -> bool:
    return (
        bool(segment.source.text().strip())
        and is_untranslated(segment)
        and not is_locked(segment)
        and is_prose(visible_text(segment.source))
    )


def _note(prefix: str, attribute: str, text: str) -> str:
    return f"<{prefix}note {attribute}>{escape_xml(text)}</{prefix}note>"

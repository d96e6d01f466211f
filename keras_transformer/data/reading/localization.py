"""XLIFF files and gettext catalogues as corpora: the units that a person has finished."""

import itertools
import re
from collections.abc import Iterator, Mapping

from keras_transformer.config.languages import same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.inline_codes import Code, plain_texts
from keras_transformer.data.reading.rows import (
    DraftRow,
    NotProseRow,
    OtherLanguagesError,
    Row,
    annotated,
    one_line,
)
from keras_transformer.documents.document import read_whole
from keras_transformer.documents.plural_forms import PluralForms
from keras_transformer.documents.po_syntax import Entry, PoFile
from keras_transformer.documents.prose import is_prose
from keras_transformer.documents.xliff_segments import holds_text, is_deleted, xliff_files
from keras_transformer.documents.xliff_status import is_draft, is_untranslated
from keras_transformer.documents.xml_tree import Element, XmlTree
from keras_transformer.storage.files import open_content


def read_xliff(path: str, settings: DataSettings) -> Iterator[Row]:
    for file in xliff_files(XmlTree(_read(path), path), path):
        where = f"{path}, line {file.element.line:,}"
        is_reversed = _is_reversed(file.source_language, file.target_language, settings, where)
        for _, group in itertools.groupby(file.segments(), lambda each: each.unit.start):
            segments = list(group)
            # XLIFF 2 keeps the original document's codes apart, for each unit.
            native_codes = {
                data.attributes.get("id", ""): data.text()
                for data in segments[0].unit.descendants("data")
            }
            for each in segments:
                if each.target and not is_untranslated(each):
                    sides = each.source, each.target
                    texts = written = _texts(sides, native_codes, keeps_tags=False)
                    if each.source.children():
                        written = _texts(sides, native_codes, keeps_tags=True)
                    left_out = _left_out(is_draft(each), is_prose(texts[0]))
                    yield _row(texts, written, each.source.line, is_reversed, left_out)


def read_po(path: str, settings: DataSettings) -> Iterator[Row]:
    file = read_catalogue(path)
    is_reversed = _is_reversed("", file.language, settings, path)
    language = file.language or (settings.source if is_reversed else settings.target)
    plurals = PluralForms.parse(file.field("Plural-Forms")) or PluralForms.of_language(language)
    for entry in file.entries:
        for source, target in filter(all, _pairs(entry, plurals)):
            left_out = _left_out("fuzzy" in entry.flags, is_prose(source, entry.context))
            texts = one_line(source), one_line(target)
            yield _row(texts, (source, target), entry.line, is_reversed, left_out, entry.context)


def read_catalogue(path: str) -> PoFile:
    return PoFile(_read(path), path)


def _pairs(entry: Entry, plurals: PluralForms | None) -> Iterator[tuple[str, str]]:
    if len(entry.sources) == 1:
        yield entry.sources[0], entry.targets[0]
        return
    if not plurals or len(plurals.numbers) != len(entry.targets):
        plurals = PluralForms.by_position(len(entry.targets))
    for form, index in enumerate(plurals.source_indices(entry.sources)):
        if plurals.is_general(form):
            yield entry.sources[index], entry.targets[form]


def _left_out(draft: bool, prose: bool) -> type[Row] | None:
    return DraftRow if draft else None if prose else NotProseRow


def _row(
    texts: tuple[str, str],
    written: tuple[str, str],
    line: int,
    is_reversed: bool,
    left_out: type[Row] | None,
    context: str | None = None,
) -> Row:
    if is_reversed:
        texts, written = texts[::-1], written[::-1]
    if left_out:
        return left_out(texts[0], "", line)
    return annotated(Row(*texts, line), context, written=written)


def _read(path: str) -> bytes:
    with open_content(path) as stream:
        return read_whole(stream, path)


def _is_reversed(source: str, target: str, settings: DataSettings, where: str) -> bool:
    """Whether the file's target is the corpus's source. An unnamed language matches any."""
    ours = (
        str(settings.source_column or settings.source),
        str(settings.target_column or settings.target),
    )
    for is_reversed in (False, True):
        pairs = zip((source, target), ours[::-1] if is_reversed else ours, strict=True)
        if all(not tag or same_language(tag, language) for tag, language in pairs):
            return is_reversed
    raise OtherLanguagesError(
        f"{where}: it translates {f'{source} ' * bool(source)}into {target or 'another language'}, "
        f"and the corpus is {settings.languages}. Set data.source and data.target."
    )


def _texts(
    sides: tuple[Element, Element], native_codes: Mapping[str, str], keeps_tags: bool
) -> tuple[str, str]:
    source, target = ([*_content(side, native_codes, keeps_tags)] for side in sides)
    return plain_texts(source, target, keeps_tags)


def _content(
    element: Element, native_codes: Mapping[str, str], keeps_tags: bool
) -> Iterator[str | Code]:
    for part in element.content:
        if isinstance(part, str):
            yield part
        elif keeps_tags and part.name in ("g", "pc"):
            name = "g" + re.sub(r"\W", "", part.attributes.get("id", ""))
            yield from (f"<{name}>", *_content(part, native_codes, keeps_tags), f"</{name}>")
        elif holds_text(part):
            yield from _content(part, native_codes, keeps_tags)
        elif not is_deleted(part):
            get = part.attributes.get
            native = (
                part.text()
                or native_codes.get(get("dataRef", ""), "")
                or get("equiv-text")
                or get("equiv")
                or get("disp", "")
            )
            kind = get("ctype") or get("subType", "")
            is_tag = get("id", "").startswith(("START_", "CLOSE_"))  # As Angular writes a pair.
            yield Code(native, get("id", ""), kind, part.name in ("ph", "x") and not is_tag)

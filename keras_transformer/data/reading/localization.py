"""XLIFF files and gettext catalogues as corpora: the units that a person has finished."""

from collections.abc import Iterator, Mapping

from keras_transformer.config.languages import same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.inline_codes import Code, plain_texts
from keras_transformer.data.reading.rows import Row, one_line
from keras_transformer.documents.document import read_whole
from keras_transformer.documents.po import Catalogue, forms
from keras_transformer.documents.xliff import Segment, xliff_files
from keras_transformer.documents.xml_tree import Element, XmlTree
from keras_transformer.errors import InputError
from keras_transformer.storage.files import open_content


def read_xliff(path: str, settings: DataSettings) -> Iterator[Row]:
    for file in xliff_files(XmlTree(_read(path), path), path):
        where = f"{path}, line {file.element.line:,}"
        is_reversed = _is_reversed(file.source_language, file.target_language, settings, where)
        # XLIFF 2 keeps the original document's codes apart, for each unit.
        native_codes = {
            id(segment): {
                data.attributes.get("id", ""): data.text() for data in unit.descendants("data")
            }
            for unit in file.element.descendants("unit")
            for segment in unit.children("segment")
        }
        for segment in filter(Segment.is_finished, file.segments()):
            own = native_codes.get(id(segment.element), {})
            for source, target in _sentences(segment):
                texts = plain_texts([*_content(source, own)], [*_content(target, own)])
                yield Row(texts[is_reversed], texts[not is_reversed], source.line)


def read_po(path: str, settings: DataSettings) -> Iterator[Row]:
    """Of a plural, the first form goes with the singular, and the second with the plural."""
    catalogue = Catalogue(_read(path), path)
    ((source, target),) = catalogue.languages
    is_reversed = _is_reversed(source, target, settings, path)
    for message in catalogue.messages:
        sources, targets = forms(message.id), forms(message.string)
        if not message.fuzzy and message.id != "translator-credits":
            for pair in filter(all, zip(sources, targets, strict=False)):
                texts = [one_line(each) for each in pair]
                yield Row(texts[is_reversed], texts[not is_reversed], message.lineno or 0)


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
    raise InputError(
        f"{where}: it translates {f'{source} ' * bool(source)}into {target or 'another language'}, "
        f"and the corpus is {settings.languages}. Set data.source and data.target."
    )


def _sentences(segment: Segment) -> Iterator[tuple[Element, Element]]:
    """XLIFF 1.2 may mark the sentences of a unit."""
    assert segment.target is not None
    sources, targets = (
        {
            each.attributes.get("mid"): each
            for each in side.descendants("mrk")
            if each.attributes.get("mtype") == "seg"
        }
        for side in (segment.source, segment.target)
    )
    if sources and targets:
        yield from (
            (sources[mid], targets[mid])
            for mid in sources
            if mid in targets and targets[mid].content
        )
    else:
        yield segment.source, segment.target


def _content(element: Element, native_codes: Mapping[str, str]) -> Iterator[str | Code]:
    for part in element.content:
        if isinstance(part, str):
            yield part
        elif part.name in ("g", "pc", "mrk"):
            yield from _content(part, native_codes)
        else:
            get = part.attributes.get
            native = (
                part.text()
                or native_codes.get(get("dataRef", ""), "")
                or get("equiv-text")
                or get("equiv")
                or get("disp", "")
            )
            kind = get("ctype") or get("subType", "")
            yield Code(native, get("id", ""), kind, stands_alone=part.name in ("ph", "x"))

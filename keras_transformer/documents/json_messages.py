"""JSON files of messages, nested in objects and arrays. Each string that is a value is a unit."""

import json
import re
from collections.abc import Iterator

from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.neutral import NeutralText
from keras_transformer.documents.passages import Passage, PassageDocument

_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}\[\]]')
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
# The model would drop these, and half a surrogate pair cannot be sent to it.
_UNREADABLE = re.compile(r"([\x00-\x09\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]+)")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ESCAPED_LETTER = re.compile(r"\\u(?!00[0-7])")
# What ARB files and schemas say about the messages.
_METADATA = re.compile(r'"(?:@|\$schema")')


class JsonMessages(PassageDocument):
    def _read(self, content: bytes) -> None:
        self._decode(content)
        text = self._text.replace("\ufeff", " ", self._text.startswith("\ufeff"))
        try:
            json.loads(text, parse_int=str)  # Python refuses to convert very long integers.
        except json.JSONDecodeError as error:
            raise self._error(error.pos, f"not valid JSON: {error.msg}") from None
        except RecursionError:
            raise self._error(0, "its values are nested too deeply") from None
        self._is_ascii = text.isascii() and bool(_ESCAPED_LETTER.search(text))
        self._set_passages(filter(None, map(self._passage, _values(text))))

    def prepare_translation(self, index: int, translation: str) -> str:
        if not translation.strip():
            raise UnwritableTranslationError("its translation is empty")
        return self._passages[index].restore(translation)

    def _passage(self, found: re.Match[str]) -> Passage | None:
        written, value = found[1], json.loads(found[1])
        before, core, after = value.partition(value.strip() or " ")
        neutral = NeutralText(escape=None)
        for place, part in enumerate(_UNREADABLE.split(core)):
            if place % 2:
                (neutral.add_break if part.isspace() else neutral.add_word)(part)
            else:
                neutral.add_text(part)

        def restore(translation: str) -> str:
            message = before + neutral.restore(translation.strip()) + after
            string = written if message == value else self._string(message, written)
            if json.loads(string) != message:
                raise UnwritableTranslationError("its translation is not valid Unicode")
            return string

        return Passage(*found.span(1), neutral.row, restore) if neutral.has_words else None

    def _string(self, message: str, source: str) -> str:
        """Escapes what the source did: a file for a web page may have no bare `<` or `/`."""
        escapes = {json.loads(f'"{escape}"'): escape for escape in _ESCAPE.findall(source)}
        spellings = {ord(c): e for c, e in escapes.items() if c in "<>&'/\u2028\u2029"}
        string = json.dumps(message, ensure_ascii=self._is_ascii).translate(spellings)
        return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", string)


def _values(text: str) -> Iterator[re.Match[str]]:
    is_metadata = [False, False]  # For each open object or array, as of its latest key.
    for found in _TOKEN.finditer(text):
        if found[2]:
            is_metadata[-1] = is_metadata[-2] or bool(_METADATA.match(found[1]))
        elif found[0] in ("{", "["):
            is_metadata.append(is_metadata[-1])
        elif not found[1]:
            is_metadata.pop()
        elif not is_metadata[-1]:
            yield found

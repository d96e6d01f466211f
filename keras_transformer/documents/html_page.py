"""HTML pages and fragments, with what must change beside their text: language and form values."""

import bisect
import re
from collections.abc import Iterator, Sequence

import babel

from keras_transformer.config.languages import locale_of, usual_script
from keras_transformer.documents.document import Edit
from keras_transformer.documents.html_text import HtmlText
from keras_transformer.documents.html_tokens import Token, tokenize
from keras_transformer.documents.inline_run import one_line
from keras_transformer.documents.passages import PassageDocument

_LANGUAGE_ATTRIBUTES = ("lang", "xml:lang")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:[-_][a-z0-9]{1,8}){0,4}")
_OTHER_CHARSET = re.compile(r"""charset\s*=\s*["']?(?!utf-?8)\w""", re.IGNORECASE)


class HtmlPage(PassageDocument):
    def _read(self, content: bytes) -> None:
        self._decode(content)
        self._tokens = list(tokenize(self._text))
        root = next((token for token in self._tokens if token.name == "html"), None)
        self._own_languages = {_language(root) if root else ""} - {""}
        self._find_passages()

    def set_languages(self, source: str, target: str) -> None:
        super().set_languages(source, target)
        before = list(map(self._is_foreign, self._tokens))
        self._own_languages.add(locale_of(source).language)
        if before != list(map(self._is_foreign, self._tokens)):
            self._find_passages()

    def _is_foreign(self, token: Token) -> bool:
        language = _language(token)
        return bool(language and self._own_languages) and language not in self._own_languages

    def _find_passages(self) -> None:
        self._html = HtmlText(self._text, self._tokens, self._is_foreign)
        self._set_passages(self._html.passages)

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits = self._edits(translations)
        if edits:
            edits += [*self._option_values([edit.start for edit in edits]), *self._languages()]
        # A page that declares another charset was readable only as ASCII, and must stay ASCII.
        metas = (self._text[t.start : t.end] for t in self._tokens if t.name == "meta")
        is_ascii = self._text.isascii() and any(map(_OTHER_CHARSET.search, metas))
        return self._splice(edits).encode("ascii" if is_ascii else "utf-8", "xmlcharrefreplace")

    def _option_values(self, translated: list[int]) -> Iterator[Edit]:
        """An option without a value sends its text, so it gets the source's text as its value."""
        done = 0
        for index, token in enumerate(self._tokens):
            is_option = token.kind == "start" and token.name == "option"
            if not is_option or "value" in token.attributes or index < done:
                continue
            done = self._html.ends[index]
            inner = self._tokens[index + 1 : done]
            first = bisect.bisect_left(translated, token.end)
            if inner and first < len(translated) and translated[first] < inner[-1].end:
                yield _set(token, "value", one_line("".join(map(self._as_value, inner))))

    def _as_value(self, token: Token) -> str:
        written = self._text[token.start : token.end]
        if token.kind == "text":
            return written.replace('"', "&quot;")
        return written if token.kind in ("expression", "statement") else ""

    def _languages(self) -> Iterator[Edit]:
        if not (target := self.target_language):
            return
        direction = _direction(target)
        tags = [self._tokens[index] for index in self._html.translated_tags]
        for token in tags:
            names = [name for name in _LANGUAGE_ATTRIBUTES if name in token.attributes]
            if token.get("http-equiv") == "content-language":
                yield _set(token, "content", target)
            # A template may fill in the language itself.
            if _language(token) or (token.name == "html" and not any(map(token.get, names))):
                yield from (_set(token, name, target) for name in names or ["lang"])
            elif token.name not in ("html", "body"):
                continue
            is_stated = token.get("dir") in ("ltr", "rtl")
            is_needed = direction == "rtl" and token.name != "body" and not token.get("dir")
            if is_needed or (is_stated and token.get("dir") != direction):
                yield _set(token, "dir", direction)


def _language(token: Token) -> str:
    code = token.attributes and (token.get("lang") or token.get("xml:lang"))
    return locale_of(code).language if code and _LANGUAGE_CODE.fullmatch(code) else ""


def _direction(language: str) -> str:
    """That of the script's main language in CLDR, which has no data on some smaller languages."""
    main = babel.core.get_global("likely_subtags").get(f"und_{usual_script(language)}", "en")
    try:
        return str(babel.Locale.parse(main).text_direction)
    except (babel.UnknownLocaleError, ValueError):
        return "ltr"


def _set(token: Token, name: str, value: str) -> Edit:
    if name not in token.attributes:
        return Edit(token.attributes_end, token.attributes_end, f' {name}="{value}"')
    _, start, end = token.attributes[name]
    return Edit(start, end, f'"{value}"' if start < end else f'="{value}"')

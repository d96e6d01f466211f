"""A single message of a program, whose syntax nobody has named: printf, ICU, wiki or brackets."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from more_itertools import split_at

from keras_transformer.documents.accelerators import Accelerator
from keras_transformer.documents.choices import Choice, read_choice
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.format_strings import is_number
from keras_transformer.documents.neutral import TOKEN, NeutralText

_FLAGS = r"[-+#0']{0,5}(?:\d{1,9}|\*(?:\d+\$)?)?(?:\.(?:\d{1,9}|\*(?:\d+\$)?)?)?"
_CONVERSION = r"(?:(?:hh|ll|I64|I32|[hlLqjzt])[diouxXeEfFgGaAcsn]|<PRI\w+>|[a-zA-Z@])"
_PRINTF = rf"%(?:\d+\$|\([\w. -]{{1,60}}\))?{_FLAGS}{_CONVERSION}"
_PLACEHOLDER = "|".join(
    (
        r"%(?:\d+\$)?#@\w+@",  # Apple's plural.
        r"%[^\W\d][\w.]{1,60}%(?![\w%])",
        r"%%",
        # But not as in "100%ig" or "%-encoding".
        rf"(?!(?<=\d)%-?[a-zA-Z]{{2}}|%-?(?![sduc]|[hlzjt]+[diuoxs])[a-z]{{4}}){_PRINTF}",
        r"%L?\d\b",  # Qt's.
        r"\{\{\{?[^{}\n]{1,200}\}\}\}?",
        r"[$%#]?\{(?:[\w.\[\]$-]{0,80}(?:[:!,](?:[^{}\n]|\{\w*\}){0,80})?| +[\w.$-]+ +)\}",
    )
)
# A Windows path, or a name from a URL.
_PATH = (
    r"(?<![\w\\])(?:[A-Za-z]:|\\)(?:\\[\w.$-]+(?: [\w()]+){0,2}(?=\\))*\\[\w.$-]*(?<!\.)"
    r"|\b[\w.-]{1,80}%20[\w.%-]{0,200}\w"
)
_ROLE = r":[\w:+-]{1,30}:"
# The first that fits at a place counts. What is `kept` is the graph's to protect.
_SYNTAX = {
    "token": TOKEN.pattern[1:-1],
    "link": rf"(?:{_ROLE}`|`(?=[^`]{{1,400}}`_))[^`<>]{{1,200}}? ?<[^`<>]{{1,200}}>`_{{0,2}}",
    "word": rf"{_ROLE}`[^`\n]{{1,200}}`|{_PATH}|&&",
    "kept": r"`[^`\n]{1,400}`|</?[a-zA-Z][^<>]{0,2000}>|&#?\w{1,32};|\b[a-z]{2,15}://\S+|\{%.{0,200}?%\}",
    "wiki_link": r"\[\[[^\[\]\n]{1,400}\]\]|\[[a-z]{2,15}://[^\s\[\]]{1,400} [^\[\]\n]{1,400}\]",
    "bracket": r"\[/?[a-zA-Z]{1,10}(?:=[^\[\]\n]{1,400})?\](?![(\[]\w+[:.])|'{2,3}(?!')",
    "line_break": r"(?<!\\)(?:\\[nrt])+|\[\*\]",
    "choice": r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,|\{\{(?:PLURAL|GENDER):",
    "placeholder": _PLACEHOLDER,
    "count": r"#|\$\d\b",
    "pipe": r"\|(?:[\[\]{][-+\d, *]*(?:-?Inf)?[\[\]}] ?)?",  # With the numbers that a form is for.
}
_LEXER = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _SYNTAX.items()))
_MAY_HAVE_SYNTAX = re.compile(r"[%{\[`\\|&_]|''")
_MAY_HAVE_VARIABLE = re.compile(r"[%{<]")
_IS_SEQUENTIAL = re.compile(rf"%{_FLAGS}{_CONVERSION}|\{{(?:[:!][^{{}}]*)?\}}")
# In "{0} files", only the noun says that it is a number.
_NUMBERED, _PLURAL = re.compile(r"\{\d\}|%\d"), re.compile(r" [a-z]{3,}s\b")
# No message that is parsed has a NUL.
_CASE_BREAK, _CHOICE_MARK = "\0|\0", re.compile("\0([0-9]+)\0")
_TOUCHED_LETTERS = 3  # Fewer beside a placeholder are its unit or ending, as in "%dms".


class _Piece(NamedTuple):
    kind: str  # Of `_SYNTAX`, or "text", "open", "close" or "prefix".
    text: str
    choice: Choice | None = None


def parse_message(text: str) -> "Message | None":
    """None if the model can have the text as it is."""
    if not _MAY_HAVE_SYNTAX.search(text) or "\0" in text:
        return None
    message = Message(text)
    return None if message.row == text else message


def split_at_syntax(text: str) -> list[str]:
    """Its text at the even places, and its placeholders and tags at the odd ones.

    A tag that is neither empty nor in a pair is text, as in "cannot read <standard input>".
    """
    parts, closed = [""], set(re.findall(r"</([^\s<>]+)", text))
    for kind, written, _ in (
        _lex(text) if _MAY_HAVE_VARIABLE.search(text) else [_Piece("text", text)]
    ):
        name = re.match(r"</?([^\s<>/]+)", written) if kind == "kept" else None
        is_tag = name and (name[1] in closed or written.endswith("/>"))
        if (is_tag or kind in ("token", "placeholder")) and written != "%%":
            parts += [written, ""]
        else:
            parts[-1] += written
    return parts


def keeps_placeholders(source: str, translation: str) -> bool:
    return _signature(translation) == _signature(source)


def without_accelerators(source: str, translation: str) -> tuple[str, str]:
    if not (found := Accelerator.find(source, _syntax_spans(source))):
        return source, translation
    return found.removed_from(source), translation.replace(found.mark, "", 1)


class Message:
    """`row` is its neutral form. Each case of a plural follows the sentence, as one of its own."""

    def __init__(self, text: str) -> None:
        self._source = text
        self._accelerator = Accelerator.find(text, _syntax_spans(text))
        plain = self._accelerator.removed_from(text) if self._accelerator else text
        self._neutral = NeutralText(escape=None)
        self._cases: list[tuple[str, bool]] = []  # Each with whether `#` is a number in it.
        self._choices: list[tuple[Choice, int]] = []  # Each with the number of its first case.
        pieces = _pieces(plain, in_plural=False)
        self._has_syntax = any(each.kind not in ("text", "token") for each in pieces)
        self._add(pieces, in_plural=False)
        for case, has_count in self._cases:  # It grows, where a case has a choice of its own.
            self._neutral.add_break(_CASE_BREAK)
            self._add(_pieces(case, has_count), has_count)
        # Tokens that another parser made stay as they are, unless they would clash with ours.
        self.row = self._neutral.row if self._has_syntax else plain
        self._doubles_percent = any(map(_is_printf, pieces)) and "%" not in self.row

    def restore(self, translation: str) -> str:
        """Raises `UnwritableTranslationError` unless the result has the message's syntax."""
        if self._has_syntax:
            if self._doubles_percent:
                translation = translation.replace("%", "%%")
            sentence, *cases = self._neutral.restore(translation).split(_CASE_BREAK)
            translation = self._with_choices(sentence, cases)
        if self._accelerator:
            translation = self._accelerator.added_to(translation, _syntax_spans(translation))
        return self.checked(translation)

    def checked(self, translation: str) -> str:
        if not keeps_placeholders(self._source, translation):
            raise UnwritableTranslationError("its placeholders cannot be kept")
        return translation

    def _with_choices(self, text: str, cases: list[str]) -> str:
        def written(found: re.Match[str]) -> str:
            choice, first = self._choices[int(found[1])]
            own = cases[first : first + len(choice.cases)]
            return choice.with_cases([self._with_choices(each, cases) for each in own])

        return _CHOICE_MARK.sub(written, text)

    def _add(self, pieces: list[_Piece], in_plural: bool) -> None:
        neutral = self._neutral
        for place, (kind, text, choice) in enumerate(pieces):
            if choice:
                neutral.add_word(f"\0{len(self._choices)}\0")
                self._choices.append((choice, len(self._cases)))
                self._cases += [(each, in_plural or choice.has_count) for each in choice.cases]
            elif kind == "text":
                neutral.add_text(text)
            elif kind == "token":
                neutral.add_token(text)
            elif kind in ("open", "close"):
                (neutral.open if kind == "open" else neutral.close)("", text)
            elif kind == "prefix":
                neutral.add_lone_tag(text)
            elif kind in ("line_break", "pipe"):
                neutral.add_break(text)
            else:
                counts = kind == "count" or (kind == "placeholder" and is_number(text))
                counts |= bool(_NUMBERED.fullmatch(text) and _PLURAL.match(pieces[place + 1].text))
                neutral.add_word(text, counts, bool(_IS_SEQUENTIAL.fullmatch(text)))


def _lex(text: str) -> Iterator[_Piece]:
    place = 0
    while found := _LEXER.search(text, place):
        yield _Piece("text", text[place : found.start()])
        kind, place = found.lastgroup or "", found.end()
        if kind != "choice":
            yield _Piece(kind, found[0])
        elif choice := read_choice(text, found.start()):
            place = found.start() + choice.length
            yield _Piece(kind, text[found.start() : place], choice)
        else:  # Not well-formed, which the model reports.
            place = found.start()
            break
    yield _Piece("text", text[place:])


def _pieces(text: str, in_plural: bool) -> list[_Piece]:
    pieces = [part for piece in _lex(text) for part in _opened_up(piece, in_plural)]
    pieces = _merge_text(_pair_brackets(pieces))
    if not _are_plural_forms(pieces):
        pieces = _merge_text([_Piece("text", p.text) if p.kind == "pipe" else p for p in pieces])
    return _part_from_words(pieces)


def _opened_up(piece: _Piece, in_plural: bool) -> Iterator[_Piece]:
    """A link's words are text, and its target is not."""
    kind, text, _ = piece
    link = kind in ("link", "wiki_link") and re.fullmatch(
        r"(\[\[[^\]]*\||\[\w+://\S+ |.*?`)([^|]+?)(\]\]?| ?<[^<>]*>`_*)", text
    )
    if link:
        yield _Piece("open", link[1])
        yield from (part for each in _lex(link[2]) for part in _opened_up(each, in_plural))
        yield _Piece("close", link[3])
    elif kind == "kept" or (kind == "count" and not in_plural):
        yield _Piece("text", text)
    else:
        yield piece


def _merge_text(pieces: list[_Piece]) -> list[_Piece]:
    """Text is then at the even places, and syntax at the odd ones."""
    merged: list[_Piece] = []
    for group in split_at(pieces, lambda each: each.kind != "text", keep_separator=True):
        is_syntax = len(merged) % 2
        merged.append(group[0] if is_syntax else _Piece("text", "".join(p.text for p in group)))
    return merged


def _pair_brackets(pieces: list[_Piece]) -> list[_Piece]:
    """`[b]` or `'''` without its mate is text, as in "[options]"."""
    paired = [_Piece("text", each.text) if each.kind == "bracket" else each for each in pieces]
    waiting: dict[str, list[int]] = {}
    first_copied, copied = None, ""  # The open tag whose content is no text, and its name.
    for place, (kind, text, _) in enumerate(pieces):
        if kind != "bracket":
            continue
        name = re.split(r"[= \]]", text.lstrip("[/"))[0].lower()
        openers = waiting.setdefault(name, [])
        if first_copied is not None and text.lower() != f"[/{copied}]":
            continue
        if openers and text.startswith(("[/", "'")):
            first = openers.pop()
            inside = range(first, place + 1)
            if first == first_copied:
                first_copied = None
                whole = "".join(pieces[n].text for n in inside)
                paired[first : place + 1] = [_Piece("text", "")] * len(inside)
                paired[first] = _Piece("word", whole)
            elif any(pieces[n].text.strip() for n in inside[1:-1]):
                paired[first], paired[place] = (
                    _Piece("open", pieces[first].text),
                    _Piece("close", text),
                )
        # A doubled apostrophe inside a word is Java's way to write one.
        elif not (text.startswith("[/") or (text[0] == "'" and _ends_in_word(pieces, place))):
            openers.append(place)
            if name in ("code", "img") or text.lower() == "[url]":
                first_copied, copied = place, name
    return paired


def _ends_in_word(pieces: list[_Piece], place: int) -> bool:
    return pieces[place - 1].text[-1:].isalnum()


def _are_plural_forms(pieces: list[_Piece]) -> bool:
    """Forms share a word, which the two sides of "yes|no" do not."""
    forms = [
        "".join(each.text for each in form if each.kind == "text").lower()
        for form in split_at(pieces, lambda each: each.kind == "pipe")
    ]
    if any(form.count(one) != form.count(other) for form in forms for one, other in ("[]", "()")):
        return False  # A command's alternatives, as in "[-q | --quiet]".
    stems = [set(re.findall(r"\b\w{3}", form)) for form in forms[-2:]]
    return len(stems) > 1 and bool(stems[0] & stems[1])


def _part_from_words(pieces: list[_Piece]) -> list[_Piece]:
    """Two placeholders that enclose words, as in "{0}Learn more{1}", are tags.

    The model would copy a word that any other touches. So a number gets a space, and a prefix, as
    in "%shint:", only keeps its place.
    """

    def touches(place: int, side: int) -> bool:
        text = pieces[place + side].text
        letters = text[:_TOUCHED_LETTERS] if side > 0 else text[-_TOUCHED_LETTERS:]
        return len(letters) == _TOUCHED_LETTERS and letters.isalpha() and letters.isascii()

    for place in range(1, len(pieces), 2):
        if pieces[place].kind != "placeholder":
            continue
        after = place + 2
        is_pair = (
            after < len(pieces)
            and pieces[after].kind == "placeholder"
            and not any(is_number(pieces[n].text) for n in (place, after))
            and re.fullmatch(r"(?s)[^\W\d_]{2}.*[^\s(\"'=:/_-]", pieces[place + 1].text)
            and not (touches(place, -1) or touches(after, 1))
        )
        if is_pair:
            pieces[place] = pieces[place]._replace(kind="open")
            pieces[after] = pieces[after]._replace(kind="close")
        # Touched on both sides, it is part of a name, as in "lib%sutils".
        elif touches(place, 1) and not pieces[place - 1].text[-1:].strip():
            if is_number(pieces[place].text):
                pieces[place + 1] = _Piece("text", " " + pieces[place + 1].text)
            else:
                pieces[place] = pieces[place]._replace(kind="prefix")
    return pieces


def _is_printf(piece: _Piece) -> bool:
    return piece.kind == "placeholder" and bool(re.fullmatch(f"%%|{_PRINTF}", piece.text))


def _syntax_spans(text: str) -> list[tuple[int, int]]:
    spans, place = [], 0
    for piece in _lex(text):
        if piece.kind != "text":
            spans.append((place, place + len(piece.text)))
        place += len(piece.text)
    return spans


def _signature(text: str) -> tuple[Counter[str], list[str]]:
    """Its placeholders, and the order of those that are filled in turn."""
    found = [placeholder for placeholder in _placeholders(text) if placeholder != "%%"]
    return Counter(found), list(filter(_IS_SEQUENTIAL.fullmatch, found))


def _placeholders(text: str) -> Iterator[str]:
    for kind, written, choice in _lex(text):
        if choice:
            yield "".join(choice.syntax)
            yield from (each for case in choice.cases for each in _placeholders(case))
        elif kind == "placeholder":
            yield written

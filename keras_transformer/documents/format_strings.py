"""The format strings that a PO entry's flags name: their directives, and how each writes text."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from keras_transformer.documents.neutral import TOKEN, NeutralText


class _Syntax(NamedTuple):
    directive: str
    doubled: str = ""  # The characters that text has twice.


_SIZE = r"(?:\d{1,9}|\*(?:\d{1,3}\$)?)?"
_OPTIONS = rf"(?:[-+ #0'I,]{{0,7}}){_SIZE}(?:\.{_SIZE})?"
_CONVERSION = r"(?:(?:hh|ll|[hlLqjzZt])[diouxXeEfFgGaAcsn]|<PRI\w{1,12}>|[a-zA-Z@])"
_PRINTF = rf"%(?:\d{{1,3}}\$)?{_OPTIONS}{_CONVERSION}"
_FIELD = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_TILDE = r"~(?:[-+\d,#vV:@]|'.){0,20}[^\s~]"
_GCC = r"%<[^%]*%>|%[<>'{}]|%(?:\d{1,3}\$)?[q+#]{0,3}(?:\.\*|\.\d+)?(?:ll?|w)?[a-zA-Z]"
_SYNTAXES = {
    **dict.fromkeys(
        ("c", "objc", "awk", "javascript", "lua", "tcl", "elisp", "librep", "d", "modula2"),
        _Syntax(_PRINTF, "%"),
    ),
    "perl": _Syntax(rf"%\*?vd|{_PRINTF}", "%"),
    "php": _Syntax(rf"%(?:\d{{1,3}}\$)?(?:'.)?{_OPTIONS}l?[a-zA-Z]", "%"),
    "python": _Syntax(rf"%(?:\([^()]*\))?{_OPTIONS}[hlL]?[a-zA-Z]", "%"),
    "ruby": _Syntax(rf"%{_OPTIONS}(?:\{{\w+\}}|<\w+>{_OPTIONS}[a-zA-Z])|{_PRINTF}", "%"),
    "java-printf": _Syntax(rf"%(?:\d{{1,3}}\$|<)?\(?{_OPTIONS}[tT]?[a-zA-Z]", "%"),
    "go": _Syntax(rf"%{_OPTIONS}(?:\[\d+\])?[a-zA-Z]", "%"),
    "boost": _Syntax(rf"%\d+%|%\|[^|%]*\||{_PRINTF}", "%"),
    "object-pascal": _Syntax(rf"%(?:[\d*]{{0,3}}:)?{_OPTIONS}[a-zA-Z]", "%"),
    **dict.fromkeys(("gcc-internal", "gfc-internal"), _Syntax(_GCC, "%")),
    **dict.fromkeys(("smalltalk", "ycp"), _Syntax(r"%[1-9]", "%")),
    **dict.fromkeys(("qt", "qt-plural"), _Syntax(r"%L?(?:\d\d?|n)")),
    **dict.fromkeys(("kde", "kde-kuit"), _Syntax(r"%[1-9]\d*")),
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), _Syntax(_FIELD, "{}")),
    "java": _Syntax(rf"'[{{}}][^']*'|{_FIELD}", "'"),
    "perl-brace": _Syntax(r"\{[a-zA-Z_]\w*\}"),
    "sh": _Syntax(r"\$[a-zA-Z_][a-zA-Z\d_]*|\$\{\w+\}"),
    "sh-printf": _Syntax(_PRINTF, "%"),
    **dict.fromkeys(("lisp", "scheme"), _Syntax(_TILDE, "~")),
}
# A terminal's colours, and the control characters that are no white space.
_CONTROL = r"\x1b\[[\d;]{0,30}[a-zA-Z]|[\0-\x08\x0e-\x1f]"
_NAMES_ITS_ARGUMENT = re.compile(r"%(?:\d+[$%:]|L?\d+$|[({]|<(?!PRI)\w+>|m$)|\{\w|\$|.*\[\d+\]")
_NUMBER = re.compile(
    r"%(?!.*[tT].$).*(?:[diufg]|<PRI[diu]\w+>)|%L?n|~.*[dD]|\{\w*(?::[\d.,]*[dfn]|,\s*number.*)\}"
    r"|\W+(?:n|num|number|total|\w*[cC]ount)\b.*"
)


class FormatString:
    """The syntax that some flags name. With none, only control characters are not text."""

    def __init__(self, syntaxes: Iterable[_Syntax]) -> None:
        syntaxes = list(syntaxes)
        self._doubled = sorted({character for each in syntaxes for character in each.doubled})
        # One that stands alone is an error in the source, which the translation then repeats.
        directives = [each.directive for each in syntaxes] + list(map(re.escape, self._doubled))
        doubled = "|".join(re.escape(each * 2) for each in self._doubled) or "(?!)"
        self._lexer = re.compile(
            f"(?P<doubled>{doubled})|(?P<control>{_CONTROL})|{'|'.join(directives) or '(?!)'}"
        )

    @staticmethod
    def of_flags(flags: Iterable[str]) -> "FormatString":
        names = {each.removeprefix("possible-") for each in flags}
        return _combined(tuple(name for name in _SYNTAXES if f"{name}-format" in names))

    def neutral(self, text: str) -> NeutralText:
        neutral, plain, done = NeutralText(escape=None), [], 0
        for found in self._lexer.finditer(text):
            plain.append(text[done : found.start()])
            done, written = found.end(), found[0]
            if found["doubled"]:
                plain.append(written[0])
                continue
            neutral.add_text("".join(plain))
            plain.clear()
            if found["control"]:
                neutral.add_lone_tag(written)
            else:
                neutral.add_word(written, is_number(written), keeps_order(written))
        neutral.add_text("".join(plain) + text[done:])
        return neutral

    def escaped(self, translation: str) -> str:
        """A translation in the neutral form, with its text as the format string must have it."""
        parts = TOKEN.split(translation)
        for character in self._doubled:
            parts[::2] = [each.replace(character, character * 2) for each in parts[::2]]
        return "".join(parts)

    def takes_same_arguments(self, source: str, translation: str) -> bool:
        """A translator may number printf's directives, to put them in another order."""
        (directives, in_turn), theirs = self._signature(source), self._signature(translation)
        numbered = Counter(f"%{n}${each[1:]}" for n, each in enumerate(in_turn, start=1))
        return theirs in ((directives, in_turn), (directives - Counter(in_turn) + numbered, []))

    def _signature(self, text: str) -> tuple[Counter[str], list[str]]:
        """Its directives, and the order of those that take their arguments in turn."""
        found = [each for each in self._lexer.finditer(text) if not each["doubled"]]
        in_turn = [each[0] for each in found if not each["control"] and keeps_order(each[0])]
        return Counter(each[0] for each in found), in_turn


def is_number(directive: str) -> bool:
    return len(directive) < 100 and bool(_NUMBER.fullmatch(directive))


def keeps_order(directive: str) -> bool:
    return not _NAMES_ITS_ARGUMENT.match(directive)


@functools.lru_cache(maxsize=64)
def _combined(names: tuple[str, ...]) -> FormatString:
    return FormatString(_SYNTAXES[name] for name in names)

"""A message's choice among cases: ICU's plural and select, and MediaWiki's PLURAL and GENDER."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from more_itertools import interleave_longest

MAX_DEPTH = 16  # Of braces.
_ICU_HEAD = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?")
_SELECTOR = re.compile(r"\s*=?[\w-]+\s*\{")
_ICU_END = re.compile(r"\s*\}")
_WIKI = re.compile(r"(\{\{(?:PLURAL|GENDER):[^{}|]*\|)([^{}]*)\}\}")


class Choice(NamedTuple):
    syntax: list[str]  # What stands before, between and after the cases.
    cases: list[str]
    has_count: bool  # Whether a `#` or `$1` in a case stands for the number.

    @property
    def length(self) -> int:
        return len(self.with_cases(self.cases))

    def with_cases(self, cases: Sequence[str]) -> str:
        return "".join(interleave_longest(self.syntax, cases))


def read_choice(text: str, start: int) -> Choice | None:
    """The one that begins there. None if it is not well-formed."""
    if wiki := _WIKI.match(text, start):
        parts = re.split(r"((?:^|\|)(?:\d+=)?)", wiki[2])[1:]
        return Choice([wiki[1] + parts[0], *parts[2::2], "}}"], parts[1::2], "PLURAL" in wiki[1])
    if not (head := _ICU_HEAD.match(text, start)):
        return None
    syntax, cases, written, place = [], [], start, head.end()
    while selector := _SELECTOR.match(text, place):
        if (end := _closing_brace(text, selector.end())) is None:
            return None
        syntax.append(text[written : selector.end()])
        cases.append(text[selector.end() : end])
        written, place = end, end + 1
    if not (cases and (last := _ICU_END.match(text, place))):
        return None
    return Choice([*syntax, text[written : last.end()]], cases, has_count=head[1] != "select")


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not 0 < depth <= MAX_DEPTH:
            return None if depth else brace.start()
    return None

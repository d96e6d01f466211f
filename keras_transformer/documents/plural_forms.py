"""A catalogue's `Plural-Forms`: which form serves which numbers, and so which msgid it renders."""

import gettext
import re
from collections.abc import Sequence
from typing import NamedTuple

from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from keras_transformer.config.languages import locale_of

_FIELD = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_SAMPLE = range(200)
# CLDR has a form for "un million de" in the Romance languages, which gettext's tools do not use.
_MILLIONS = "n != 0 && n % 1000000 == 0 ? 1 : 2"


class PluralForms(NamedTuple):
    field: str  # As the header has it.
    numbers: list[list[int]]  # For each form, some of the numbers that it serves.

    @classmethod
    def parse(cls, field: str) -> "PluralForms | None":
        """None for a template's `nplurals=INTEGER`, and for whatever else gettext cannot use."""
        if not (found := _FIELD.search(field)):
            return None
        numbers: list[list[int]] = [[] for _ in range(int(found[1]))]
        try:
            form_of = gettext.c2py(found[2].strip())
            for number in _SAMPLE:
                numbers[form_of(number)].append(number)
        except (ValueError, SyntaxError, ArithmeticError, IndexError):
            return None
        return cls(field, numbers)

    @classmethod
    def of_language(cls, code: str) -> "PluralForms | None":
        language, _, region = locale_of(code)
        for name in (f"{language}_{region}", language)[not region :]:
            try:
                plural = get_plural(name)
            except (UnknownLocaleError, ValueError, TypeError):
                continue
            count = plural.num_plurals - (_MILLIONS in plural.plural_expr)
            rule = plural.plural_expr.replace(_MILLIONS, "1")
            return cls.parse(f"nplurals={count}; plural={rule};")
        return None

    @classmethod
    def by_position(cls, count: int) -> "PluralForms":
        """For forms whose rule is not known. The first is the singular, unless it is alone."""
        return cls("", [[1], *[[2, 3]] * (count - 1)] if count > 1 else [[1, 2]])

    def source_indices(self, sources: Sequence[str]) -> list[int]:
        """For each form, 0 if it translates the msgid, and 1 for the msgid_plural.

        The form for 1 may serve 21 too, as in Russian, and "One file" will not do for that.
        """
        singular, plural = (len(re.findall("[%{$]", each)) for each in sources)
        may_serve_more = len(self.numbers) > 1 and singular >= plural
        return [
            0 if 1 in each and (may_serve_more or max(each) == 1) else 1 for each in self.numbers
        ]

    def is_general(self, form: int) -> bool:
        """False for a form such as Arabic's "no files" or "two files", which no msgid says."""
        return 1 in self.numbers[form] or len(self.numbers[form]) > 1

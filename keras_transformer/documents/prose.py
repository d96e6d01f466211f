"""Tells prose from the messages that only a person can fill in, such as a pattern for dates."""

import re

_MAX_CHARACTERS = 100  # No such message is longer.
_CREDITS = re.compile(
    r"(?is)translators?[-_ ]credits?|_: (?:NAME|EMAIL) OF TRANSLATORS\n.*|Your (?:names|emails)"
)
_CREDITS_CONTEXT = re.compile(r"(?:NAME|EMAIL|ROLES|CREDIT) (?:OF|FOR) TRANSLATORS")
_SETTING = re.compile(
    r"(?:default|calendar):[\w:]+|(?i:ltr|rtl)"  # GTK's, and others' for the direction of text.
    r"|[a-z]{2,}(?:_[a-z]{2,}){2,}|[A-Z]{2,}(?:_[A-Z]{2,})*_(?:FORMAT|DIRECTION|SEPARATOR)"
)
_KEY = "(?i:ctrl|control|alt|shift|meta|cmd|super|primary)"
_SHORTCUT = re.compile(rf"(?:{_KEY}\+|<{_KEY}>)+(?:\w+|\S)")
# The fields of Unicode's, Qt's, Moment's and PHP's patterns, and strftime's directives.
_DATE_FIELD = re.compile(
    r"%[-_0^#EO]?[a-zA-Z]|([aAdDeEFgGhHijkKlLmMNPsStTwyYzZ])\1*|Do|jS|AP|ap"
    r"|(?:([yYMdDHhms])\2+(?!\2)T?)+"
)
_SURE_DATE_FIELD = re.compile(r"[yYMdDHhmj].*|EEE.*|LLL.*|%.?[aAbBHIMSTRXyYp]")
_DATE_LITERAL = re.compile(r"'[^']{1,12}'|\[[^\]]{1,12}\]|\\.")
_FIELD_OR_WORD = re.compile(r"%[-_0^#EO]?[a-zA-Z]|[^\W\d_]+")


def is_prose(text: str, context: str | None = None) -> bool:
    """`context` is a PO entry's msgctxt."""
    text = text.strip()
    if _CREDITS_CONTEXT.fullmatch(context or ""):
        return False
    return len(text) > _MAX_CHARACTERS or not (
        any(each.fullmatch(text) for each in (_CREDITS, _SETTING, _SHORTCUT))
        or _is_date_pattern(text)
    )


def _is_date_pattern(text: str) -> bool:
    fields = _FIELD_OR_WORD.findall(_DATE_LITERAL.sub(" ", text))
    return (
        all(map(_DATE_FIELD.fullmatch, fields))
        and any(map(_SURE_DATE_FIELD.fullmatch, fields))
        and (len(fields) > 1 or len(fields[0]) > 2 or fields[0].startswith("%"))
    )

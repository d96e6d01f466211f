"""Finds placeholders, tags and Markdown in a row, and keeps a translation from adding to them."""

from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.text.cuts import CUT, WORD, contains, cut, cut_around
from keras_transformer.text.masking import (
    BREAK,
    CLOSE,
    KEPT,
    OPEN,
    POINT,
    REFERENCE,
    REFERENCE_START,
    SPACER,
    SPARE,
    MaskedText,
    is_one_of,
)

_FORMAT = r"[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
_CONVERSION = r"(?:(?:hh|ll|I64|I32|[hlLqjzt])[diouxXeEfFgGaAcsn]|<PRI\w+>|[a-zA-Z@])"
_SPACE_FLAG = r"% [\d.]*l*[dif]\b"
# These take a program's arguments one after the other, so a translation must keep their order.
SEQUENTIAL = rf"%{_FORMAT}{_CONVERSION}|{_SPACE_FLAG}|\{{(?:[:!][^{{}}]*)?\}}"
_PRINTF = rf"%%|%(?:\d+\$|\([\w.]+\))?{_FORMAT}{_CONVERSION}|{_SPACE_FLAG}"
_PLACEHOLDER = "|".join(
    (
        r"%[A-Z_]{2,}\d*%",
        _PRINTF,
        r"%L?\d\b",  # Qt's.
        r"\{\{\{?[^{}\n]*\}\}\}?|\{%[^{}\n]*%\}",
        r"[$%#]?\{(?:[\w.\[\]$-]*(?:[:!,](?:[^{}\n]|\{\w*\})*)?| +[\w.$-]+ +)\}|\$\{[^{}\n]*\}",
        r"\$\(\w+\)|\$[A-Za-z_]\w*\$?|\$\d",
        r"\B--[a-z][\w-]*(?:=[\w-]+)?",  # A command's option.
        r"`[^`\s']+'|``[^`\n](?:`?[^`\n])*``|`[^`\n]+`",
        REFERENCE,
    )
)
# Percentages and prices. They come first among the patterns, and stay text.
_ORDINARY = (
    r"\d[ \x{a0}\x{202f}]?% |\d%-?[a-zA-Z]{3}|\$\d(?:[.,]?\d|[ -]?(?:[mb]illion|trillion|bn|m|k)\b)"
)

_ENTITY = r"&(?:[a-zA-Z][a-zA-Z\d]*|#\d+|#[xX][\da-fA-F]+);"
_SPACE_ENTITY = r"&(?:nbsp|ensp|emsp|thinsp|#160|#[xX]0*[aA]0);"
_PUNCTUATION_ENTITY = r"&(?:quot|apos|[lr][sda]quo|bdquo|[mn]dash|hellip|#0*3[49]);"
_LETTER_ENTITY = r"&(?:amp|szlig|[a-zA-Z](?:acute|grave|uml|circ|tilde|cedil|ring|slash));"
_APOSTROPHE_ENTITY = r"(\pL)&(?:apos|rsquo|#0*39|#8217|#[xX]27);(\pL)"

_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"]*"|'[^']*')*)?"""
_TAG = rf"</?[a-zA-Z][\w:.-]*{_ATTRIBUTES}/?>|</?\d+/?>"
_COMMENT = r"<!--(?s:.*?)-->|<!\[CDATA\[(?s:.*?)\]\]>|<[!?][a-zA-Z][^<>]*>"


def _elements(names: str) -> str:
    """Each with its content."""
    start = r"(?:\s[^<>]*[^<>/])?"
    return "|".join(rf"(?is:<{name}{start}>.*?</{name}>)" for name in names.split())


_NOT_TO_TRANSLATE = r"""<\w+\s[^<>]*translate=["']no["'](?:[^<>]*[^<>/])?>[^<>]*</\w+>"""
_VERBATIM = f"{_elements('code kbd samp var ph')}|{_NOT_TO_TRANSLATE}"
_NATIVE_CODE = _elements("bpt ept it")  # XLIFF's wrappers for another format's tags.
_CODE_BLOCK = rf"{_elements('pre script style')}|```(?s:.*?)```"
_BLOCK_TAG = (
    r"(?is)</?(?:address|article|aside|blockquote|body|br|caption|d[dlt]|div|figcaption|figure"
    r"|footer|form|h[1-6r]|head|header|html|li|main|nav|ol|option|p|section|table|t[dhr]|tbody"
    r"|tfoot|thead|title|ul)[\s/>].*"
)
_HALF_OF_PAIR = r"(?s)<(?:bx|ex|sc|ec|sm|em)\b.*/>|<(?:bpt|ept|it)\s.*</\w+>|<[!?].*|<wbr>"
_EMPTY_TAG = r"(?is)<.*/>|<(?:img|input)\b.*"
_ALONE = SPARE[0]  # An empty tag, until its neighbours tell whether it stands for a word.
_ANY_MARKUP = "|".join(
    (
        _ORDINARY,
        _CODE_BLOCK,
        _VERBATIM,
        _NATIVE_CODE,
        _COMMENT,
        _TAG,
        rf"\w*(?:{_LETTER_ENTITY}\w*)+",
        r"&lt;/?[a-zA-Z][\w:-]*/?&gt;",
        _ENTITY,
        _PLACEHOLDER,
    )
)
# The first that fits a match gives its mark. Any other match is a placeholder.
_KINDS = (
    (_ORDINARY, ""),
    (_CODE_BLOCK, BREAK),
    (_VERBATIM, KEPT),
    (_BLOCK_TAG, BREAK),
    (_SPACE_ENTITY, SPACER),
    (_HALF_OF_PAIR, POINT),
    (f"{_PUNCTUATION_ENTITY}|{_EMPTY_TAG}", _ALONE),
    (r"</.*", CLOSE),
    (_TAG, OPEN),
)

_LINK = r"(!?\[)([^\[\]\n]*)(\]\((?:[^()\n]|\([^()\n]*\))*\)|\]\[[^\[\]\n]*\])"
# Each delimiter, and the edge that it needs. Longer ones go first.
_EMPHASIS = (
    ("***", ""),
    ("**", ""),
    ("*", r"\B"),
    ("___", r"\b"),
    ("__", r"\b"),
    ("_", r"\b"),
    ("~~", ""),
)
# What is written for a delimiter that has been found, while the others are sought.
_FOUND = dict(zip("*_~", SPARE, strict=True))

# If a row has this syntax, and this character nowhere else, a translation must not add one.
# The last two columns are what to look for in the translation, and what to write for it.
_RESERVED = (
    (f"{_TAG}|{_ENTITY}", "&", "&", "&amp;"),
    (f"{_TAG}|{_ENTITY}", "<", "<", "&lt;"),
    (_PRINTF, "%", "%", "%%"),
    (r"\{", "[{}]", "[{}]", ""),
    # In ICU's messages, the apostrophe of l'{name} would make plain text of the placeholder.
    (r"\{", "[{}]", rf"(\pL)'{REFERENCE_START}", rf"\1’{REFERENCE_START}"),
)


def hide_markup(masked: MaskedText, patterns: Sequence[str]) -> MaskedText:
    """Placeholders, entities and tags. `patterns` are the user's own placeholders."""
    for pattern in patterns:  # References are matched too, lest a pattern for digits cut one apart.
        masked = masked.hide(f"{REFERENCE}|(?:{pattern})", KEPT)
    # As a placeholder, such an entity would cut its word in two.
    text = tf.strings.regex_replace(masked.text, _APOSTROPHE_ENTITY, r"\1'\2")
    parts = cut_around(tf.strings.regex_replace(text, "&shy;", ""), _ANY_MARKUP)
    marks = tf.fill(tf.shape(parts.text), KEPT)
    for pattern, mark in reversed(_KINDS):
        marks = tf.where(tf.strings.regex_full_match(parts.text, pattern), mark, marks)
    marks = tf.where(parts.is_odd(), marks, "")
    marks = tf.where(_is_never_closed(parts.text, parts.owner, marks), KEPT, marks)
    masked = masked.hide_parts(parts, marks)

    # `Delete <x/> files` has a word there, and `a claim<x/>.` has a footnote.
    text = masked.text
    for _ in range(2):  # Matches cannot overlap.
        as_word = rf"""(^|[\s\pZ(\["“„'{OPEN}]){_ALONE}($|[^\pL\pN{_ALONE}])"""
        text = tf.strings.regex_replace(text, as_word, rf"\1{KEPT}\2")
    text = tf.strings.regex_replace(
        text, rf"([\pL\pN.,;:!?]){_ALONE}([\pL\pN{KEPT}])", rf"\1{SPACER}\2"
    )
    return MaskedText(tf.strings.regex_replace(text, _ALONE, POINT), masked.spans)


def hide_markdown(masked: MaskedText) -> MaskedText:
    """Links and emphasis, as pairs of tags. Hide addresses first, since they may hold a `_`."""
    marked = tf.strings.regex_replace(masked.text, _LINK, rf"{CUT}\1{CUT}\2{CUT}\3{CUT}")
    parts = cut(marked)
    masked = masked.hide_parts(parts, tf.gather(["", OPEN, "", CLOSE], parts.place % 4))

    text = masked.text
    for delimiter, edge in _EMPHASIS:
        solid, written = rf"[^\s{delimiter[0]}]", _FOUND[delimiter[0]] * len(delimiter)
        pattern = rf"{edge}\Q{delimiter}\E({solid}(?:.*?{solid})??)\Q{delimiter}\E{edge}"
        marked = rf"{CUT}{written}<{CUT}\1{CUT}{written}>{CUT}"
        text = tf.strings.regex_replace(text, pattern, marked)
    for character, written in _FOUND.items():
        text = tf.strings.regex_replace(text, written, character)
    parts = cut(text)
    marks = tf.where(parts.is_odd(), tf.where(contains(parts.text, "<"), OPEN, CLOSE), "")
    text = tf.where(parts.is_odd(), tf.strings.regex_replace(parts.text, "[<>]", ""), parts.text)
    return masked.hide_parts(parts._replace(text=text), marks)


def merge_neighbours(masked: MaskedText) -> MaskedText:
    """What has no text to translate between it moves as one: `<b>%s</b>`, `%d/%d`, `{n}th`."""
    # A formula such as H<sub>2</sub>O is one word, and a footnote's number is no part of its word.
    pair = rf"{OPEN}(?:{WORD}|[-+−,.*†])+{CLOSE}"
    parts = cut_around(masked.text, rf"{WORD}*{pair}(?:{WORD}|{pair})*")
    is_glued = parts.is_odd() & ~tf.strings.regex_full_match(parts.text, pair)
    is_formula = is_glued & contains(parts.text, r"\d") & ~contains(parts.text, r"\pL{3}")
    masked = masked.hide_parts(parts, tf.where(is_formula, KEPT, ""))
    footnote = rf"""([\pL.,;:)”"])({OPEN}[\d*†][-\d,*†]*{CLOSE})"""
    parts = cut(tf.strings.regex_replace(masked.text, footnote, rf"\1{CUT}\2{CUT}"))
    masked = masked.hide_parts(parts, tf.where(parts.is_odd(), POINT, ""))

    run = rf"(?:\b\d+)?{KEPT}(?:[-/:.=+@_x×]?{KEPT})*(?:[a-zA-Z\d]{{1,2}}\b)?"
    inner = rf"(?:{OPEN}{run}{CLOSE}|{run})"
    parts = cut_around(masked.text, rf"{OPEN}{inner}{CLOSE}|{run}|{OPEN} *{CLOSE}")
    marks = tf.where(contains(parts.text, " "), SPACER, POINT)
    marks = tf.where(contains(parts.text, KEPT), KEPT, marks)
    return masked.hide_parts(parts, tf.where(parts.is_odd(), marks, ""))


def reserved_characters(text: tf.Tensor, unmasked: tf.Tensor) -> tf.Tensor:
    """For `escape`, from rows and what is left of them without markup: [rows, characters]."""
    return tf.stack(
        [contains(text, syntax) & ~contains(unmasked, char) for syntax, char, *_ in _RESERVED], 1
    )


def escape(translations: tf.Tensor, reserved: tf.Tensor) -> tf.Tensor:
    for column, (*_, added, escaped) in enumerate(_RESERVED):
        changed = tf.strings.regex_replace(translations, added, escaped)
        translations = tf.where(reserved[:, column], changed, translations)
    return translations


def _is_never_closed(text: tf.Tensor, row: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
    """Such a tag is a word in brackets, as in `cp <file> <folder>`."""
    name = tf.strings.regex_replace(tf.where(marks == "", "", text), r"(?s)^</?([^\s>]*).*", r"\1")
    names = tf.unique(tf.strings.as_string(row) + " " + tf.strings.lower(name))
    closers = tf.cast(is_one_of(marks, CLOSE), tf.int32)
    closed = tf.math.unsorted_segment_sum(closers, names.idx, tf.size(names.y)) > 0
    return (marks == OPEN) & ~tf.gather(closed, names.idx)

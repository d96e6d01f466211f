"""Masks placeholders, tags and Markdown, and escapes characters that would add new markup."""

from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.text.masking import (
    BREAK,
    CLOSE,
    LONE_TAG,
    OPEN,
    REFERENCE,
    REFERENCE_START,
    SPACER,
    SPARE_MARKS,
    VERBATIM,
    MaskedText,
    is_one_of,
)
from keras_transformer.text.string_ops import (
    SEPARATOR,
    WORD_CHAR,
    contains,
    join_parts,
    split_around,
    split_marked,
)

_FORMAT = r"[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
_CONVERSION = r"(?:(?:hh|ll|I64|I32|[hlLqjzt])[diouxXeEfFgGaAcsn]|<PRI\w+>|[a-zA-Z@])"
_SPACE_FLAG = r"% [\d.]*l*[dif]\b"
# The tokens of the neutral form, which parsers put in the place of a format's syntax.
_NEUTRAL_TOKEN = r"</?kt\d+/?>|<b[rx] kt\d+/>|\{kt\d+(?::(?:no?|o))?\}"
# Placeholders that take their arguments by position, so a translation must keep their order.
SEQUENTIAL = rf"%{_FORMAT}{_CONVERSION}|{_SPACE_FLAG}|\{{(?:[:!][^{{}}]*|kt\d+:n?o)?\}}"
_WRAPPER = r"(?:<[^<>]*>|[*_])*"
# A span that stands for a number, with any tags around it. `#` is the count of an ICU plural.
COUNTING = rf"^{_WRAPPER}(?:\{{kt\d+:no?\}}|%(?:\d+\$)?'?\d*[hlzj]*[diu]|#){_WRAPPER}$"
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
# Percentages and prices look like placeholders. They are matched first, and stay plain text.
_PERCENTAGE_OR_PRICE = (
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
    """A pattern for these HTML elements, content included."""
    start = r"(?:\s[^<>]*[^<>/])?"
    return "|".join(rf"(?is:<{name}{start}>.*?</{name}>)" for name in names.split())


_NOT_TO_TRANSLATE = r"""<\w+\s[^<>]*translate=["']no["'](?:[^<>]*[^<>/])?>[^<>]*</\w+>"""
_VERBATIM_ELEMENT = f"{_elements('code kbd samp var ph')}|{_NOT_TO_TRANSLATE}"
_NATIVE_CODE = _elements("bpt ept it")  # XLIFF's wrappers for another format's tags.
_CODE_BLOCK = rf"{_elements('pre script style')}|```(?s:.*?)```"
_BLOCK_TAG = (
    r"(?is)</?(?:address|article|aside|blockquote|body|br|caption|d[dlt]|div|figcaption|figure"
    r"|footer|form|h[1-6r]|head|header|html|li|main|nav|ol|option|p|section|table|t[dhr]|tbody"
    r"|tfoot|thead|title|ul)[\s/>].*"
)
_HALF_OF_PAIR = r"(?s)<(?:bx|ex|sc|ec|sm|em)\b.*/>|<(?:bpt|ept|it)\s.*</\w+>|<[!?].*|<wbr>"
_EMPTY_TAG = r"(?is)<.*/>|<(?:img|input)\b.*"
_UNDECIDED = SPARE_MARKS[0]  # A temporary mark for an empty tag, until its context shows its role.
_ANY_MARKUP = "|".join(
    (
        _PERCENTAGE_OR_PRICE,
        _CODE_BLOCK,
        _VERBATIM_ELEMENT,
        _NATIVE_CODE,
        _COMMENT,
        _TAG,
        rf"\w*(?:{_LETTER_ENTITY}\w*)+",
        r"&lt;/?[a-zA-Z][\w:-]*/?&gt;",
        _ENTITY,
        _PLACEHOLDER,
    )
)
# A match gets the mark of the first pattern that fits it. Any other match is a placeholder.
_MARK_BY_PATTERN = (
    (_PERCENTAGE_OR_PRICE, ""),
    (_CODE_BLOCK, BREAK),
    (_VERBATIM_ELEMENT, VERBATIM),
    (_BLOCK_TAG, BREAK),
    (_SPACE_ENTITY, SPACER),
    (_HALF_OF_PAIR, LONE_TAG),
    (f"{_PUNCTUATION_ENTITY}|{_EMPTY_TAG}", _UNDECIDED),
    (r"</.*", CLOSE),
    (_TAG, OPEN),
)

_LINK = r"(!?\[)([^\[\]\n]*)(\]\((?:[^()\n]|\([^()\n]*\))*\)|\]\[[^\[\]\n]*\])"
# Each Markdown delimiter, and the word boundary that it needs. Longer delimiters go first.
_EMPHASIS = (
    ("***", ""),
    ("**", ""),
    ("*", r"\B"),
    ("___", r"\b"),
    ("__", r"\b"),
    ("_", r"\b"),
    ("~~", ""),
)
# A temporary character for each delimiter, so that a shorter one does not match it again.
_DELIMITER_MARKS = dict(zip("*_~", SPARE_MARKS, strict=True))

# Columns: a syntax, a character, a pattern and its replacement. If a row uses the syntax, and has
# the character only in markup, the pattern is replaced in the row's translation.
_ESCAPE_RULES = (
    (f"{_TAG}|{_ENTITY}", "&", "&", "&amp;"),
    (f"{_TAG}|{_ENTITY}", "<", "<", "&lt;"),
    (_PRINTF, "%", "%", "%%"),
    (r"\{", "[{}]", "[{}]", ""),
    # In ICU messages, the apostrophe of l'{name} would quote the placeholder.
    (r"\{", "[{}]", rf"(\pL)'{REFERENCE_START}", rf"\1’{REFERENCE_START}"),
)


def mask_markup(masked: MaskedText, patterns: Sequence[str]) -> MaskedText:
    """Masks placeholders, entities and tags. `patterns` match the user's own placeholders."""
    for pattern in patterns:
        masked = _mask_between_tokens(masked, pattern)
    # An apostrophe entity is unescaped, because a placeholder would split its word in two.
    text = tf.strings.regex_replace(masked.text, _APOSTROPHE_ENTITY, r"\1'\2")
    return _mask_by_kind(
        masked._replace(text=tf.strings.regex_replace(text, "&shy;", "")), _ANY_MARKUP
    )


def mask_neutral_tokens(masked: MaskedText) -> MaskedText:
    """For a model that protects nothing else. `mask_markup` takes these tokens too."""
    return _mask_by_kind(masked, _NEUTRAL_TOKEN)


def _mask_between_tokens(masked: MaskedText, pattern: str) -> MaskedText:
    """Masks a user's pattern, which must not take a part of a reference or a neutral token."""
    parts = split_around(masked.text, f"{REFERENCE}|{_NEUTRAL_TOKEN}")
    marked = tf.strings.regex_replace(parts.text, pattern, rf"{SEPARATOR}\0{SEPARATOR}")
    marked = tf.where(parts.is_match(), parts.text, marked)
    parts = split_marked(join_parts(marked, parts.text_index, tf.size(masked.text)))
    return masked.mask_parts(parts, tf.where(parts.is_match(), VERBATIM, ""))


def _mask_by_kind(masked: MaskedText, markup: str) -> MaskedText:
    parts = split_around(masked.text, markup)
    marks = tf.fill(tf.shape(parts.text), VERBATIM)
    for pattern, mark in reversed(_MARK_BY_PATTERN):
        marks = tf.where(tf.strings.regex_full_match(parts.text, pattern), mark, marks)
    marks = tf.where(parts.is_match(), marks, "")
    marks = tf.where(_is_never_closed(parts.text, parts.text_index, marks), VERBATIM, marks)
    masked = masked.mask_parts(parts, marks)

    # The tag stands for a word in `Delete <x/> files`, and for a footnote in `a claim<x/>.`
    text = masked.text
    for _ in range(2):  # Matches cannot overlap, so adjacent tags take two passes.
        as_word = rf"""(^|[\s\pZ(\["“„'{OPEN}]){_UNDECIDED}($|[^\pL\pN{_UNDECIDED}])"""
        text = tf.strings.regex_replace(text, as_word, rf"\1{VERBATIM}\2")
    text = tf.strings.regex_replace(
        text, rf"([\pL\pN.,;:!?]){_UNDECIDED}([\pL\pN{VERBATIM}])", rf"\1{SPACER}\2"
    )
    return MaskedText(tf.strings.regex_replace(text, _UNDECIDED, LONE_TAG), masked.spans)


def mask_markdown(masked: MaskedText) -> MaskedText:
    """Masks links and emphasis as tag pairs. Mask addresses first, since they may contain `_`."""
    marked = tf.strings.regex_replace(
        masked.text, _LINK, rf"{SEPARATOR}\1{SEPARATOR}\2{SEPARATOR}\3{SEPARATOR}"
    )
    parts = split_marked(marked)
    masked = masked.mask_parts(parts, tf.gather(["", OPEN, "", CLOSE], parts.part_index % 4))

    text = masked.text
    for delimiter, edge in _EMPHASIS:
        non_space, written = (
            rf"[^\s{delimiter[0]}]",
            _DELIMITER_MARKS[delimiter[0]] * len(delimiter),
        )
        pattern = rf"{edge}\Q{delimiter}\E({non_space}(?:.*?{non_space})??)\Q{delimiter}\E{edge}"
        marked = rf"{SEPARATOR}{written}<{SEPARATOR}\1{SEPARATOR}{written}>{SEPARATOR}"
        text = tf.strings.regex_replace(text, pattern, marked)
    for character, written in _DELIMITER_MARKS.items():
        text = tf.strings.regex_replace(text, written, character)
    parts = split_marked(text)
    marks = tf.where(parts.is_match(), tf.where(contains(parts.text, "<"), OPEN, CLOSE), "")
    text = tf.where(parts.is_match(), tf.strings.regex_replace(parts.text, "[<>]", ""), parts.text)
    return masked.mask_parts(parts._replace(text=text), marks)


def merge_adjacent_spans(masked: MaskedText) -> MaskedText:
    """Merges spans that have no text to translate between them: `<b>%s</b>`, `%d/%d`, `{n}th`."""
    # A formula such as H<sub>2</sub>O is one word, and a footnote's number is no part of its word.
    pair = rf"{OPEN}(?:{WORD_CHAR}|[-+−,.*†])+{CLOSE}"
    parts = split_around(masked.text, rf"{WORD_CHAR}*{pair}(?:{WORD_CHAR}|{pair})*")
    is_inside_word = parts.is_match() & ~tf.strings.regex_full_match(parts.text, pair)
    is_formula = is_inside_word & contains(parts.text, r"\d") & ~contains(parts.text, r"\pL{3}")
    is_formula |= tf.strings.regex_full_match(
        parts.text, rf"(?:\pL{{1,2}}{pair})+"
    )  # x<sup>y</sup>
    masked = masked.mask_parts(parts, tf.where(is_formula, VERBATIM, ""))
    footnote = rf"""([\pL.,;:)”"])({OPEN}[\d*†][-\d,*†]*{CLOSE})"""
    parts = split_marked(
        tf.strings.regex_replace(masked.text, footnote, rf"\1{SEPARATOR}\2{SEPARATOR}")
    )
    masked = masked.mask_parts(parts, tf.where(parts.is_match(), LONE_TAG, ""))

    run = rf"(?:\b\d+)?{VERBATIM}(?:[-/:.=+@_x×]?{VERBATIM})*(?:[a-zA-Z\d]{{1,2}}\b)?"
    inner = rf"(?:{OPEN}{run}{CLOSE}|{run})"
    parts = split_around(masked.text, rf"{OPEN}{inner}{CLOSE}|{run}|{OPEN} *{CLOSE}")
    marks = tf.where(contains(parts.text, " "), SPACER, LONE_TAG)
    marks = tf.where(contains(parts.text, VERBATIM), VERBATIM, marks)
    return masked.mask_parts(parts, tf.where(parts.is_match(), marks, ""))


def reserved_characters(text: tf.Tensor, unmasked: tf.Tensor) -> tf.Tensor:
    """[rows, rules]: which rules `escape` applies. `unmasked` is `text` without its markup."""
    return tf.stack(
        [contains(text, syntax) & ~contains(unmasked, char) for syntax, char, *_ in _ESCAPE_RULES],
        1,
    )


def escape(translations: tf.Tensor, reserved: tf.Tensor) -> tf.Tensor:
    for column, (*_, added, escaped) in enumerate(_ESCAPE_RULES):
        changed = tf.strings.regex_replace(translations, added, escaped)
        translations = tf.where(reserved[:, column], changed, translations)
    return translations


def _is_never_closed(text: tf.Tensor, row: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
    """Finds opening tags without a closing tag. Those are words, as in `cp <file> <folder>`."""
    name = tf.strings.regex_replace(tf.where(marks == "", "", text), r"(?s)^</?([^\s>]*).*", r"\1")
    names = tf.unique(tf.strings.as_string(row) + " " + tf.strings.lower(name))
    closers = tf.cast(is_one_of(marks, CLOSE), tf.int32)
    closed = tf.math.unsorted_segment_sum(closers, names.idx, tf.size(names.y)) > 0
    return (marks == OPEN) & ~tf.gather(closed, names.idx)

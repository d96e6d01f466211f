"""Tells a whole file of some format from lines of text, by its first bytes."""

import re

_SIGNATURES = {
    rb"%PDF-\d": "a PDF file",
    rb"PK\x03\x04": "a zip archive, such as a docx, xlsx or odt file",
    rb"\xd0\xcf\x11\xe0": "a doc or xls file",
    rb"\{\\rtf\d": "an RTF file",
    rb"\x1f\x8b|BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, as by gzip",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled gettext catalogue (.mo)",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
}
_WIDE_TEXT = re.compile(
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|\0?(?:[^\0]\0){4}|\0{0,3}(?:[^\0]\0{3}){4}"
)
_PROLOGUE = r"(?:\s|<\?xml[^>]*>|<!--(?:(?!-->).)*-->)*"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_OPENINGS = {
    "xliff": ("an XLIFF file", rf"(?s:{_PROLOGUE})(?:<!DOCTYPE[^>]*>\s*)?<(?:\w+:)?xliff[\s>]"),
    "html": (
        "an HTML page",
        rf"(?is:{_PROLOGUE}(?:<!doctype\s+html|<(?:html\b[^>]*|head)> *[<\r\n]|<\?php\s*\n))",
    ),
    "po": (
        "a PO file",
        rf"(?:#.*\n|[ \t\r]*\n)*(?:msgctxt\s+(?:{_STRING}\s*)+)?msgid\s+(?:{_STRING}\s*)+msg",
    ),
    "srt": ("a file of subtitles", r"\s*\d+\s*\n\d+:\d+:\d+[,.]\d+ *--> *\d+:\d+"),
    "json": ("a JSON file", rf"\s*(?:(?:\[\s*)?\{{\s*{_STRING}\s*:|\[\s*{_STRING}\s*[,\]])"),
}
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\r?\n[\w-]+ ?[:=].*\n(?:.*\n)*?\1\r?\n")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)[`~]* ?[\w+-]*\r?$", re.MULTILINE)
_TABLE_RULE = re.compile(r"\|\r?\n\| ?:?-{3,}:? ?\|")
_HEADING = re.compile(r"(?:\A|\n\r?\n)#{1,6} \S.*\n\r?(?=\n)")
_LINK_DEFINITION = re.compile(r"^\[[^\]\n]+\]: https?://", re.MULTILINE)
_BLOCK_TAG = re.compile(r"^[ \t]*</(?:div|ul|ol|table|form|section|nav|body)>\r?$", re.MULTILINE)


def advice_for(first_block: bytes) -> str:
    """One sentence on what to do with input that is plainly a file. Empty for lines of text."""
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, first_block):
            return f"It is {kind}, which is not read: take out its text, and save that as UTF-8."
    if _WIDE_TEXT.match(first_block) and b"\0" in first_block:
        if "<xliff".encode("utf-16-le")[:-1] in first_block[:1000]:
            return "It is an XLIFF file, so pass --format xliff."
        return "It is UTF-16 or UTF-32 text, which is not read: save it as UTF-8."
    # A stray NUL is the fault of one line.
    if first_block.count(b"\0") > max(8, len(first_block) // 20):
        return "It is a binary file, which is not read: take out its text, and save that as UTF-8."
    text = first_block.decode("utf-8-sig", "replace")
    for option, (kind, opening) in _OPENINGS.items():
        if re.match(opening, text) and (option != "json" or _is_one_json_value(text)):
            return f"It is {kind}, so pass --format {option}."
    if _is_markdown(text):
        return "It is a Markdown file, so pass --format markdown."
    if len(_BLOCK_TAG.findall(text)) > 1 and text.lstrip().startswith(("<", "{%")):
        return "It is part of an HTML page, so pass --format html."
    return ""


def _is_one_json_value(text: str) -> bool:
    """Whether it has only JSON's tokens, and nothing after its end. The block may be cut short."""
    bare = re.sub(r'"(?:[^"\\\n]|\\.)*(?:"|\\?\Z|\\?$)', "", text, flags=re.MULTILINE).strip()
    if re.search(r"[^\s{}\[\]:,\d.eE+-]", re.sub(r"true|false|null|[a-z]{1,4}\Z", "", bare)):
        return False
    depth = 0
    for place, character in enumerate(bare, 1):
        depth += (character in "{[") - (character in "}]")
        if not depth:
            return place == len(bare)
    return True


def _is_markdown(text: str) -> bool:
    """Headings alone are no proof unless they have levels, since a comment looks like one."""
    headings = [heading.split()[0] for heading in _HEADING.findall(text)]
    has_structure = len(set(headings)) > 1 or (headings and _LINK_DEFINITION.search(text))
    has_blocks = len(_FENCE.findall(text)) > 1 or _TABLE_RULE.search(text)
    return bool(_FRONT_MATTER.match(text) or has_blocks or has_structure)

"""Each format changes its text and nothing else. The sample text is synthetic."""

import io
import re
import shutil
import subprocess

import pytest

from keras_transformer.documents import read_document
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.errors import InputError


def shout(text):
    """Upper case, but for markup."""
    return re.sub(
        r"<[^<>]*>|\{[^{}]*\}|%\w|[^<{%]+",
        lambda m: m[0] if m[0][0] in "<{%" else m[0].upper(),
        text,
    )


def translated(file_format, content, model=shout, encoding="utf-8"):
    document = read_document(file_format, io.BytesIO(content.encode(encoding)), "in", ("en", "de"))
    texts = [
        document.prepare_translation(n, model(unit.text)) for n, unit in enumerate(document.units)
    ]
    assert document.write([None] * len(texts)) == content.encode(encoding)
    return document.write(texts).decode(encoding)


XLIFF_1 = """<?xml version='1.0'?>
<!-- é --><xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de" original='a>b'><body>
  <trans-unit id="1">
    <source>a <g id="1">café</g> &amp; <ph id="2">%%d</ph> dogs</source>%s
    <note>stays</note>
  </trans-unit>
  <trans-unit id="2"><source>a cat</source><target state="new">eine Katze</target></trans-unit>
  <trans-unit id="3"><source><![CDATA[<b>a cow</b>]]></source>%s</trans-unit>
  <trans-unit id="4"><source>a hen</source>%s<alt-trans><target>x</target></alt-trans></trans-unit>
  <group translate="no"><trans-unit id="5"><source>a name</source></trans-unit></group>
</body></file></xliff>
"""
OPEN_UNITS = XLIFF_1 % ("", "<target xml:lang='de' />", '<target state="new">a hen</target>')
MARKED = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
XLIFF_2 = """<xliff version="2.0" srcLang="en"%s><file id="f"><unit id="1">
<segment%s><source>a <pc id="1">dog</pc><ph id="2"/></source>%s</segment>
<ignorable><source> </source></ignorable>
<segment state="final"><source>a cat</source><target>eine Katze</target></segment>
</unit></file></xliff>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_xliff_1_gets_marked_targets_where_a_person_wrote_none(encoding, newline):
    expected = XLIFF_1 % (
        f'\n    <target {MARKED}>A <g id="1">CAFÉ</g> &amp; <ph id="2">%d</ph> DOGS</target>',
        f"<target xml:lang='de' {MARKED}>&lt;b&gt;A COW&lt;/b&gt;</target>",
        f"<target {MARKED}>A HEN</target>",
    )
    output = translated("xliff", OPEN_UNITS.replace("\n", newline), encoding=encoding)
    assert output == expected.replace("\n", newline)


def test_xliff_2_marks_the_segment_and_names_the_target_language():
    assert translated("xliff", XLIFF_2 % ("", ' state="initial"', "")) == XLIFF_2 % (
        ' trgLang="de"',
        ' state="translated" subState="keras-transformer:mt"',
        '<target>A <pc id="1">DOG</pc><ph id="2"/></target>',
    )


@pytest.mark.parametrize(
    "model", [lambda text: "x", lambda text: text * 2, lambda text: text.replace("</", "<")]
)
def test_a_translation_with_other_markup_is_unfit(model):
    with pytest.raises(UnwritableTranslationError, match="markup cannot be kept"):
        translated("xliff", OPEN_UNITS, model)


PO = r"""# A comment.
msgid ""
msgstr ""
"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\n"
"Content-Type: text/plain; charset=%s\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1
#,%s c-format
msgid   "a \"dog\" sees "
"%%s\nsoon\n"
msgstr %s

%smsgctxt ""
"menu"
msgid "a café"
msgid_plural "cafés"
msgstr[0] "%s"
msgstr[1] "%s"

#, fuzzy
msgid "a cat"
msgstr "ein Kater"

#~| msgid "older"
#~ msgid "old"
#~ msgstr ""
"""
TEMPLATE = PO % ("CHARSET", "", '""', "", "", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_catalogue_gets_fuzzy_translations_where_it_has_none(encoding, newline):
    dog = '""\n"A \\"DOG\\" SEES %s\\n"\n"SOON\\n"'
    expected = PO % ("UTF-8", " fuzzy,", dog, "#, fuzzy\n", "A CAFÉ", "CAFÉS")
    expected = expected.replace(
        "INTEGER; plural=EXPRESSION;", '2; plural=(n != 1);\\n"\n"Language: de'
    )
    output = translated("po", TEMPLATE.replace("\n", newline), encoding=encoding)
    assert output == expected.replace("\n", newline)


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_gettext_accepts_the_catalogue():
    command = ["msgfmt", "--check-format", "--use-fuzzy", "--output-file=-", "-"]
    done = subprocess.run(
        command, input=translated("po", TEMPLATE).encode(), capture_output=True, check=True
    )
    assert "CAFÉS".encode() in done.stdout


def test_an_entry_may_look_like_a_header_and_have_blank_lines_and_columns():
    entry = '%smsgctxt "a"\n\nmsgid ""\n"Language: a\\tb"\nmsgid_plural "c  d"\n'
    entry += 'msgstr[0] "%s"\n%smsgstr[1] "%s"'

    def columns(text):
        """As the graph does, it keeps only the space around a line break."""
        return re.sub(r"\s+", lambda m: m[0] if "\x1e" in m[0] else " ", text).upper()

    assert translated("po", entry % ("", "", "\n", ""), columns) == entry % (
        "#, fuzzy\n",
        "LANGUAGE: A\\tB",
        "",
        "C  D",
    )


def test_our_target_is_not_approved():
    unit = '<trans-unit approved="%s"><source>a</source>%s</trans-unit>'
    file = f"<xliff><file><body>{unit}</body></file></xliff>"
    assert translated("xliff", file % ("yes", "")) == file % ("no", f"<target {MARKED}>A</target>")


@pytest.mark.parametrize(
    ("page", "count"),
    [
        ("<p>Press <button>Save</button> or <a>go</a> <a>back</a>.", 1),
        ("<nav><a>Home</a> | <a>About</a><button>Save</button></nav>", 3),
        (
            '<p translate="no">Keep <b>me</b><p>Next<ul><li class="notranslate">Name<li>Other</ul>',
            2,
        ),
        ("<p>{% if a > b %}{{ a && b }}</p>", 0),
    ],
)
def test_a_page_has_a_unit_for_each_text_to_translate(page, count):
    assert len(read_document("html", io.BytesIO(page.encode()), "in").units) == count


def test_a_catalogue_keeps_its_encoding_or_says_why_it_cannot():
    latin = TEMPLATE.replace("CHARSET", "ISO-8859-1")
    assert '"CAFÉS"' in translated("po", latin, encoding="latin-1")
    with pytest.raises(UnwritableTranslationError, match="not ISO-8859-1"):
        translated("po", latin, lambda text: f"犬{text}", "latin-1")


def test_a_page_changes_only_in_its_text():
    page = """<!DOCTYPE html><html lang="de"><head><title>{}</title>
<meta name="description" content='{}'><style>p > b {{ color: red }}</style></head>
<BODY><p class=a>
  {}
<ul><li>{}<li translate="no">a <b>name</b></li></ul><pre>a dog</pre><script>a < b</script></BODY>"""
    paragraph = (
        '{} <a href="?a&b" title={}>{} <code>x</code></a>&nbsp;&copy;<br>{}<!-- c --><img alt="{}">'
    )
    before = page.format(
        "a dog",
        "it&#39;s",
        paragraph.format("a\n caf&eacute;", "go", "b &lt; c", "d", "e"),
        "<i>a cat",
    )
    after = page.format(
        "A DOG", "IT&#x27;S", paragraph.format("A CAFÉ", '"GO"', "B &lt; C", "D", "E"), "<i>A CAT"
    )
    assert translated("html", before) == after


def test_a_page_in_another_charset_stays_ascii():
    page = '<meta charset="iso-8859-1"><p>%s</p>'
    assert translated("html", page % "caf&eacute;") == page % "CAF&#201;"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_subtitles_keep_their_times_positions_speakers_and_line_counts(encoding, newline):
    cues = (
        "7\n00:00:01,000 --> 00:00:02,5 X1:4\n{\\an8}%s\n\n\n9\n00:00:03,000 --> 00:00:04,000\n%s\n"
    )
    before = cues % ('<font color="red">the old dog sees a\ncat</font>', "- a cow?\n- no.")
    after = cues % ('<font color="red">THE OLD DOG\nSEES A CAT</font>', "- A COW?\n- NO.")
    assert translated("srt", before.replace("\n", newline), encoding=encoding) == after.replace(
        "\n", newline
    )


@pytest.mark.parametrize(
    ("file_format", "content", "message"),
    [
        ("xliff", OPEN_UNITS[:-20], "in, line 12: not valid XML"),
        ("xliff", "<tmx/>", "in, line 1: <tmx> is not <xliff>"),
        ("xliff", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "line 1: it has the entity b"),
        ("xliff", "<a>" * 200, "nested more than 100 deep"),
        ("xliff", OPEN_UNITS.replace('"de"', '"fr"'), "into fr, and the model translates en-de"),
        ("po", TEMPLATE.replace('Kater"', "Kater"), "in, line 23: not a PO file"),
        ("po", 'msgid "a"\n\nmsgid "b"\nmsgstr ""', "in, line 1: not a PO file: missing msgstr"),
        ("po", TEMPLATE.replace("CHARSET", "nonsense"), "unknown encoding 'nonsense'"),
        ("html", "<p>\n\udce9", "in, line 2: not utf-8 text"),
        ("srt", "a dog", "in, line 1: not a cue"),
        ("srt", "1" * 100_000, "in, line 1: too long a run"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_line(file_format, content, message):
    with pytest.raises(InputError, match=message):
        read_document(
            file_format, io.BytesIO(content.encode(errors="surrogateescape")), "in", ("en", "de")
        )

"""PO catalogues, judged by Babel's reader and by msgfmt. The sample text is synthetic."""

import io
import json
import re
import shutil
import subprocess

import pytest
from babel.messages.pofile import read_po
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.documents import read_document
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.neutral import TOKEN
from keras_transformer.documents.po_syntax import PoFile
from keras_transformer.errors import InputError

HEADER = r"""msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""


def shout(row):
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(TOKEN.split(row)))


def entry(source, flags=""):
    return f"#, {flags}\n" * bool(flags) + f'msgid {json.dumps(source)}\nmsgstr ""\n'


def read(entries, target="de"):
    return read_document("po", io.BytesIO((HEADER + entries).encode()), "in", ("en", target))


def translated(entries, model=shout, target="de", notes=()):
    document, texts = read(entries, target), []
    for index, unit in enumerate(document.units):
        texts.append(document.prepare_translation(index, model(unit.text)))
        document.review(index, model(unit.text), notes)
    return document.write(texts)


def targets(output):
    return PoFile(output, "out").entries[-1].targets


@pytest.mark.parametrize(
    "layout",
    [
        'msgid\n"a dog"\nmsgstr\n""',
        'msgid "a dog" msgstr ""',
        'msgctxt"x"msgid"a " "dog"msgstr"" # Why.',
        'domain "d"\n  msgid "a \\\n\\144\\x6f\\147"\n\n  msgstr ""',
        '#, fuzzy\n#~ msgid "old"\n#~ msgstr "alt"\nmsgid "a dog"\nmsgstr ""',
        'msgid "b" msgstr "c" msgid "a dog" msgstr ""',
    ],
)
def test_every_layout_of_msgfmt_is_read(layout):
    last = PoFile(translated(layout), "out").entries[-1]
    assert (last.sources, last.targets, last.flags) == (["a dog"], ["A DOG"], ["fuzzy"])


@pytest.mark.parametrize(
    "broken",
    ['msgstr "a"', 'msgid "a" msgstr[0] ""', 'msgid msgstr ""', 'msgid "a" msgid_plural "b"', "x"],
)
def test_what_msgfmt_refuses_is_refused_with_its_line(broken):
    with pytest.raises(InputError, match="in, line 7: not a PO file"):
        read(broken)


@pytest.mark.parametrize(
    "source",
    [
        *("translator-credits", "Your emails", "default:LTR", "calendar:week_start:0", "Ctrl+S"),
        *("MMM d, yyyy", "h:mm a", "yyyy-MM-dd'T'HH:mm", "F j, Y", "%a %b %e", "yyyyMMdd", "EEEE"),
    ],
)
def test_what_is_not_prose_is_left_for_a_person(source):
    assert read(entry(source)).units == []


@pytest.mark.parametrize("source", ["May", "Add", "my dad", "%d days", "%B %d at %H:%M", "%s: %d"])
def test_prose_that_looks_like_a_pattern_is_translated(source):
    assert len(read(entry(source)).units) == 1


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("The file could not be\nopened because it is\nlocked.\n", 1),
        ("Send the report to\nAnna before noon.", 1),
        ("  -a, --all   show the files that\n              start with a dot", 1),
        ("It is wrapped over\ntwo lines.\n\nAnd so is this\nsecond one.", 3),
        ("File not found\nTry again.", 2),
        ("name: %s and more\nsize: %s", 2),
        ("Choose one of these\n- the first\n- the second", 3),
        ("red\ngreen\nblue", 3),
        ("  add   add a file\n  rm    remove it", 2),
    ],
)
def test_a_wrapped_sentence_is_joined_and_wrapped_again(source, lines):
    (unit,) = read(entry(source)).units
    assert unit.text.count("\n") + 1 == lines
    assert targets(translated(entry(source), str)) == [source]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de", ["A FILE", "%d FILES"]),
        ("fr", ["A FILE", "%d FILES"]),
        ("ro", ["A FILE", "%d FILES", "%d FILES"]),
        ("ru", ["%d FILES"] * 3),
        ("ar", ["%d FILES", "A FILE", *["%d FILES"] * 4]),
        ("ja", ["%d FILES"]),
        ("pt-BR", ["A FILE", "%d FILES"]),
    ],
)
def test_a_template_gets_the_targets_language_and_forms(target, expected):
    plural = '#, c-format\nmsgid "a file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    output = translated(plural, target=target)
    assert targets(output) == expected
    assert f'"Language: {target.replace("-", "_")}\\n"'.encode() in output
    assert f"nplurals={len(expected)};".encode() in output
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
        subprocess.run(command, input=output, capture_output=True, check=True)


@pytest.mark.parametrize(
    ("flags", "source", "added", "expected"),
    [
        ("c-format", "a% d 100%s 5%% b", "%", "A% d 100%s 5%% B%%"),
        ("python-format", "a %(first name)s", " 5%", "A %(first name)s 5%%"),
        ("python-brace-format", "a {b!r:>{c}} {{d}}", "{", "A {b!r:>{c}} {{D}}{{"),
        ("java-format", "it''s {0,number}", " l'eau", "IT''S {0,number} l''eau"),
        ("qt-format", "a %L1b", " 5%", "A %L1B 5%"),
        ("sh-format", "a $b ${c}d", "", "A $b ${c}D"),
        ("no-c-format", "5% done", "%", "5% DONE%"),
        ("", "a \x1b[1mb\a", "", "A \x1b[1mB\a"),
    ],
)
def test_flags_say_what_is_a_directive(flags, source, added, expected):
    written = entry(source, flags).replace("u001b", "033").replace("u0007", "a")
    assert targets(translated(written, lambda row: shout(row) + added)) == [expected]


@pytest.mark.parametrize(
    ("flags", "source", "model"),
    [
        ("c-format", "%s of %d", lambda row: " ".join(row.split()[::-1])),
        ("sh-format", "for $name", lambda row: row + "s"),
        ("qt-format", "for %1", lambda row: row + " %2"),
        ("", "One.\nTwo.", lambda row: "Eins."),
        ("", "One.", lambda row: " "),
    ],
)
def test_an_answer_with_another_structure_is_refused(flags, source, model):
    with pytest.raises(UnwritableTranslationError):
        translated(entry(source, flags), model)


def test_warnings_become_translator_comments_and_replace_older_ones():
    comments = "# Mine.\n# keras-transformer: old\n#: a.c:1\n"
    output = translated(comments + entry("Settings", "max-length:5"), notes=["it is\ncut short"])
    (message,) = [each for each in read_po(io.BytesIO(output)) if each.id]
    assert message.user_comments == [
        "Mine.",
        "keras-transformer: it is cut short",
        "keras-transformer: its translation has 8 characters, and 5 fit",
    ]


def test_each_repeat_of_a_msgid_is_an_entry():
    assert translated(entry("a dog") * 3000).count(b'msgstr "A DOG"') == 3000


WORDS = st.sampled_from(["dog", "sees the", "é", " ", "\n", "\t", '"', "\\", ".", "{kt0}", "<"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(WORDS | st.sampled_from(["%s", "%d", "% d", "%%"]), max_size=12), st.data())
def test_an_answer_is_refused_or_takes_the_sources_arguments(parts, data):
    source = "".join(["word ", *parts]).join(data.draw(st.sampled_from([("", ""), ("\n", "\n")])))
    written = entry(source, "c-format").replace("\\u00e9", "é")
    assert targets(translated(written, str))[0].split() == source.split()

    def model(row):
        added = data.draw(st.lists(WORDS | st.sampled_from(["%", "%s", "\0"]), max_size=2))
        return "".join(data.draw(st.permutations([*TOKEN.split(row), *added])))

    try:
        output = translated(written, model)
    except UnwritableTranslationError:
        return
    (message,) = [each for each in read_po(io.BytesIO(output), abort_invalid=True) if each.id]
    assert (message.id, message.fuzzy) == (source, True)
    directives = [
        re.findall(r"(?s)% ?.?", each.replace("%%", "")) for each in (source, message.string)
    ]
    assert directives[0] == directives[1]
    for has_break in (str.startswith, str.endswith):
        assert has_break(message.string, "\n") == has_break(source, "\n")

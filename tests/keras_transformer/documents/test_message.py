"""A single message's way to the neutral form, and back."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.message import Message, parse_message
from keras_transformer.documents.neutral import TOKEN


def form(text):
    """Without the tokens' numbers."""
    return re.sub(r"kt\d+", "", Message(text).row)


def shout(row):
    parts = TOKEN.split(row)
    parts[::2] = map(str.upper, parts[::2])
    return "".join(parts)


@pytest.mark.parametrize(
    ("text", "neutral"),
    [
        ("Hello %name%, hi", "Hello {}, hi"),
        ("You have %#@files@ here", "You have {} here"),
        ("Dear %(first name)s,", "Dear {},"),
        ("%d files in %s", "{:no} files in {:o}"),
        ("%2$lu of {count} by {name}", "{:n} of {:n} by {}"),
        ("%dx%d and %d%%", "{:no}x{:no} and {:no}{}"),
        ("{0}Learn more{1} about it", "<>Learn more</> about it"),
        ("Save {count}items in %dms", "Save {:n} items in {:no}ms"),
        ("Save && &Close", "Save {} Close"),
        ("Open my%20file%20name.txt now", "Open {} now"),
        (r"Open C:\Program Files\nodejs\node.exe.", "Open {}."),
        ("[B]Read[/B][list][*]this[/list]", "<>Read</><><br />this</>"),
        ("[code][b]a[/code][/b]", "{}[/b]"),
        ("{0} files by {1}", "{:n} files by {}"),
        ("{{PLURAL:$1|a file|$1 files}}", "{}<br />a file<br />{:n} files"),
        ("%s has {n, plural, other {50% of it}}", "{:o} has {}<br />50% of it"),
        ("[GLE %ld] <a id='%s'> %s", "[GLE {:no}] <a id='%s'> {:o}"),
        ("%shint: stop", "<bx />hint: stop"),
        (r"First line.\nSecond line.", "First line.<br />Second line."),
        (r"Open C:\new\table now", "Open {} now"),
        ("Read [b]this[/b] [options]", "Read <>this</> [options]"),
        ("Run [code]ls -l[/code] or [url=a.b]see[/url]", "Run {} or <>see</>"),
        ("See [[Main Page|the start]] or [[Help]]", "See <>the start</> or {}"),
        ("A '''bold''' [https://a.org site]", "A <>bold</> <>site</>"),
        ("See :ref:`the guide <guide>` or :func:`open`", "See <>the guide</> or {}"),
        ("One apple|%count% apples", "One apple<br />{:n} apples"),
        ("{0} No apples|]1,Inf[ Many apples", "{} No apples<br />Many apples"),
        (
            "I have {n, plural, one {a file} other {# files}}.",
            "I have {}.<br />a file<br />{:n} files",
        ),
        ("Found {{PLURAL:$1|a page|0=no pages}}", "Found {}<br />a page<br />no pages"),
        ("<kt1>%s</kt1> in {kt2:n}", "<>{:o}</> in {:n}"),
        ("Do &not ask again", "Do not ask again"),
        ("Save _As…", "Save As…"),
    ],
)
def test_syntax_becomes_tokens_and_comes_back(text, neutral):
    assert form(text) == neutral
    message = Message(text)
    assert message.restore(message.row) == text.replace("}items", "} items")


@pytest.mark.parametrize(
    "text",
    [
        *("50% off, 100%ig", "AT&T and R&D", "Tom & Jerry", "a &amp; b", "Answer yes|no"),
        *("call _exit now", "Set file_name", "An _emphasized_ word", "See [1] and [a](b)"),
        *('<a href="%s">link</a>', "Go to http://a.org/%c3%a9?a&b", "Use `%s` here", "Item #1"),
        *("{n, plural, one {a", "<kt0>bold</kt0> and {kt3}", "it''s", "Bad %-encoding"),
        *("It''s late and I don''t know", "Call _exit to end it.", "Pass &value to it."),
        *("The _id field is required", "Add salt&pepper", "Mail John_doe@example.com"),
        "git stash [-q | --quiet] [<stash>]",
    ],
)
def test_other_text_goes_to_the_model_as_it_is(text):
    assert parse_message(text) is None


@pytest.mark.parametrize(
    ("text", "translation", "marked"),
    [
        ("&Open File...", "Datei öffnen...", "&Datei öffnen..."),
        ("Save &File", "Enregistrer le fichier", "Enregistrer le &fichier"),
        ("E_xit", "Ausgang fix", "Ausgang fi_x"),
        ("&Open...", "開く...", "開く(&O)..."),
        ("&Save %s", "{kt1:o} sichern", "%s &sichern"),
    ],
)
def test_an_accelerator_gets_one_mark(text, translation, marked):
    assert Message(text).restore(translation) == marked


def test_a_percent_sign_that_the_model_adds_is_escaped():
    assert Message("%d percent").restore("{kt0:no} %") == "%d %%"


def test_nested_choices_are_translated_case_by_case():
    text = "{g, select, f {She has {n, plural, one {a cat} other {# cats}}} other {Hi {name}}}"
    message = Message(text)
    assert message.restore(shout(message.row)) == (
        "{g, select, f {SHE HAS {n, plural, one {A CAT} other {# CATS}}} other {HI {name}}}"
    )


@pytest.mark.parametrize("answer", ["{kt2:no} in {kt0:o}", "{kt0:o}", "{kt0:o} {x} {kt2:no}"])
def test_an_answer_with_other_placeholders_is_refused(answer):
    with pytest.raises(UnwritableTranslationError):
        Message("%s has %d").restore(answer)


PIECES = (
    *("%s", "%d", "%1$s", "%(a b)s", "%name%", "{0}", "{a}", "%%", r"\n", "[b]", "[/b]", "|", "#"),
    *("{n, plural, one {", "} other {", "}}", "[[A|", "]]", "''", "&", "_", "{kt0}", "<kt1>"),
    *("file", "Open", " ", " ", "."),
)


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_message_comes_back_whole_or_is_refused(text):
    message = Message(text)
    try:
        back = message.restore(message.row)
    except UnwritableTranslationError:
        return
    assert sorted(back.replace(" ", "")) == sorted(text.replace(" ", ""))

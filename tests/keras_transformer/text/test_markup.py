"""Placeholders, tags, Markdown and ICU messages. The sample text is synthetic."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.documents.neutral import NeutralText
from keras_transformer.inference.work_limits import row_work


def backwards(sentence):
    """A model whose target has the opposite word order."""
    return " ".join(reversed(sentence.rstrip(".").split())) + "." * sentence.endswith(".")


@pytest.mark.parametrize(
    "placeholder",
    [
        *(
            "%s",
            "%5.2f",
            "%-10s",
            "%1$s",
            "%2$*3$d",
            "%.*s",
            "{kt1}",
            "{kt1:o}",
            "<kt1/>",
            "% d",
            "%#x",
        ),
        *("%@", "%%", "%(name)s", "%<PRIu64>", "%1", "%NAME%", "%{name}", "%d/%d", "%s%s"),
        *("{}", "{0}", "{name}", "{user.name}", "{n:>{width}}", "{n, number, integer}"),
        *(
            "{{name}}",
            "{{ a | b }}",
            "{{{raw}}}",
            "{% if a %}",
            "${name}",
            "${a:-b}",
            "$1",
            "$HOME",
        ),
        *("%dMB", "{n}th", "20&deg;C", "&lt;div&gt;", "H<sub>2</sub>O", "10<sup>6</sup>"),
        *("x<sup>y</sup>", "x<kt1>max</kt1>"),
        *("<s>10</s><b>8</b>", "<CODE>a b</CODE>", '<span translate="no">a b</span>'),
        *("&amp;", "&copy;", "&#169;", "&#xA9;", "R&amp;D", "`a <b> c`", "``a ` b``", "--dry-run"),
        *("<code>a <b>b</b></code>", '<ph id="1">%s</ph>', '<x id="1"/>', "<file>", "<b>%s</b>"),
    ],
)
def test_a_placeholder_is_a_word_that_the_model_does_not_see(make, placeholder):
    model = {"the dog sees \x01 today.": "heute sieht der Hund \x01."}.get
    assert make()([f"the dog sees {placeholder} today."], model) == [
        f"heute sieht der Hund {placeholder}."
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("get 50% off", "get 50 % de plus", "a 50%-off sale", "if a < b and c > d", "a * b * c"),
        *(
            "tom & jerry; too",
            "snake_case_name",
            "pay $5.50 or $20",
            "it is $5 million",
            "a[i] = b",
        ),
    ],
)
def test_ordinary_text_reaches_the_model_as_it_is(make, text):
    paragraphs = make()
    assert (paragraphs([text], str), paragraphs.read) == ([text], [text])


def test_any_number_of_placeholders_each_come_once_and_in_order(make):
    text = " and ".join(["%s", "%d"] * 15)
    assert re.findall(r"%\w", make()([text], lambda _: "x")[0]) == ["%s", "%d"] * 15


def test_only_placeholders_that_name_their_argument_may_change_places(make):
    texts = ["put %1$s in %2$d", "put {a} in {b}", "put %s in %d", "put {} in {:d}"]
    assert make()(texts, backwards) == [
        "%2$d in %1$s put",
        "{b} in {a} put",
        "%s put %d in",  # Translated in two parts.
        "{} put {:d} in",
    ]


def test_the_users_own_patterns_are_placeholders_too(make):
    paragraphs = make(patterns=[r"\[\[\w+\]\]", r"\d+"])
    texts = ['see [[a]] <a href="[[b]]">now</a> {n, plural, one {x} other {y}}']
    assert paragraphs(texts, str) == texts
    assert paragraphs.read == ["see \x01 now \x02", "x", "y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the <b>dog</b> sees a cat.", "cat a sees <b>dog</b> the."),
        ("<b>the dog</b> sees a <i>cat</i>.", "<i>cat</i> a sees <b>dog the</b>."),
        (
            'a <a href="?a>1&amp;b">small <i>old</i></a> cow',
            'cow <a href="?a>1&amp;b"><i>old</i> small</a> a',
        ),
        ('<g id="1">the dog sees.</g>', '<g id="1">sees dog the.</g>'),
        ("the old dog<sup>2</sup>", "dog old the<sup>2</sup>"),
        ("&quot;the dog&quot;", "&quot;dog the&quot;"),
        ("<b> the dog </b>", "<b> dog the </b>"),
        ("the **old dog** sees a *cat*", "*cat* a sees **dog old** the"),
        ("the __dog__ ~~sees~~ ***cows***", "***cows*** ~~sees~~ __dog__ the"),
        ("see [the dog](http://a.org/_a_(b)) today", "today [dog the](http://a.org/_a_(b)) see"),
        ("<p>the dog</p><p>a cat<br>one cow</p>", "<p>dog the</p><p>cat a<br>cow one</p>"),
        ('<x id="1"/>the dog<x id="2"/>', '<x id="1"/>dog the<x id="2"/>'),
        ("the dog\n```\na = b\n```\na cat", "dog the\n```\na = b\n```\ncat a"),
    ],
)
def test_tags_go_with_their_words_and_the_model_reads_none(make, text, expected):
    paragraphs = make()
    assert paragraphs([text], backwards) == [expected]
    assert not re.search(r"[^a-z .]", "".join(paragraphs.read))


@pytest.mark.parametrize(
    "mark", ["- ", "  * ", "1. ", "12) ", "(a) ", "### ", "> - [x] ", "<li>• ", '(13)<x id="1"/>']
)
def test_list_and_heading_marks_stay_in_front(make, mark):
    assert make()([f"{mark}the dog\n{mark}a cat"], backwards) == [f"{mark}dog the\n{mark}cat a"]


def test_a_tag_that_stood_for_a_space_is_read_as_one_and_gets_none(make):
    paragraphs, texts = make(), ["the&nbsp;dog", 'the<x id="1"/>dog']
    assert (paragraphs(texts, str), paragraphs.read) == (texts, ["the dog"] * 2)


def test_pairs_that_would_share_one_word_are_translated_apart(make):
    model = {"dog house": "Hundehütte", "dog": "Hund", "house": "Haus"}.get
    assert make()(["<b>dog</b> <i>house</i>"], model) == ["<b>Hund</b> <i>Haus</i>"]


def test_what_the_model_adds_cannot_become_syntax(make):
    texts = ["<b>a</b>", "a", "<b>a & b < c</b>", "a %s", "a {b}"]
    assert make()(texts, lambda _: "x & y < 1% {") == [
        "<b>x &amp; y &lt; 1% {</b>",
        "x & y < 1% {",
        "<b>x & y < 1% {</b>",  # It was no XML, and may be Markdown.
        "x & y < 1%% { %s",
        "x & y < 1%  {b}",
    ]


def test_a_plural_keeps_its_structure_and_is_one_word_of_its_sentence(make):
    plural = "{n, plural, offset:1 =0 {%s} one {%s} other {{g, select, male {%s} other {%s}}}}"
    text = (
        "you have " + plural % ("no dog", "# old dog", "from {a} to {b}", "<b>a</b> cow") + " now"
    )
    paragraphs = make()
    translated = plural % ("dog no", "dog old #", "{b} to {a} from", "cow <b>a</b>")
    assert paragraphs([text, "a cat"], backwards) == [f"now {translated} have you", "cat a"]
    assert "you have \x01 now" in paragraphs.read


def test_a_broken_plural_gets_an_error(make):
    outputs = make()(["{n, plural, one {a dog}", "a cat"], str)
    assert outputs == ["the markup cannot be kept: a plural or select is not well-formed", "a cat"]


TEXTS = st.sampled_from(["the dog", " ", " ", "a", ". The ", "cow,", "\n", "&amp;", "%s", "12"])
EMPTY = st.sampled_from(['<x id="1"/>', "<br/>", '<bx id="2"/>', "<!-- a -->"])
XML = st.recursive(
    TEXTS | EMPTY,
    lambda inner: st.builds(
        lambda name, parts: f'<{name} k="v">{"".join(parts)}</{name}>' if name else "".join(parts),
        st.sampled_from(["", "b", "i", "g", "p"]),
        st.lists(inner, max_size=5),
    ),
    max_leaves=25,
)
MODELS = st.sampled_from([backwards, str, lambda _: "x", lambda _: "", lambda s: f"< & {s} {s}"])


@settings(max_examples=150)
@given(XML, MODELS)
def test_well_formed_text_stays_so_with_the_same_tags_whatever_the_model_writes(make, text, model):
    text = f"<b>{text}</b>"
    (output,) = make()([text], model)
    ElementTree.fromstring(f"<row>{output}</row>")
    theirs, ours = (Counter(re.findall("<[^<>]*>|%s", each)) for each in (text, output))
    assert ours == theirs


@given(st.lists(st.sampled_from([*'<>/{}*_`[]()%&;#" ab\n', "<b>", "</b>", "**", "](", "%s"])))
def test_no_mix_of_syntax_fails_or_loses_a_character(make, parts):
    text = "".join(parts)
    (output,) = make()([text], str)
    assert Counter(re.sub(r"\s", "", output)) == Counter(re.sub(r"\s", "", text))


def test_neutral_tokens_move_only_as_their_kind_allows(make):
    texts = {
        "put {kt1} in {kt2:n}": "{kt2:n} in {kt1} put",
        "put {kt1:o} in {kt2:no}": "{kt1:o} put {kt2:no} in",
        "put {kt1:no} in {kt2:no}": "{kt1:no} put {kt2:no} in",
        "the <kt1>dog</kt1> sees<br kt2/>a cat": "sees <kt1>dog</kt1> the<br kt2/>cat a",
        "<bx kt1/>the dog": "<bx kt1/>dog the",
    }
    for options in ({}, {"protect_spans": False}, {"patterns": [r"\d+", r"\w+:\w+", r" k\w+|<"]}):
        assert make(**options)([*texts], backwards) == [*texts.values()]


NEUTRAL_STEPS = st.sampled_from(
    [
        *(("add_text", text) for text in ("the dog", " ", ". The ", "13", "$", "%", "#", "\n")),
        *(("add_word", "w", number, order) for number in (False, True) for order in (False, True)),
        *((name, "m") for name in ("add_empty", "add_lone_tag", "add_break")),
        *((name, "b", "m") for name in ("open", "close")),
    ]
)


@settings(max_examples=200)
@given(st.lists(NEUTRAL_STEPS, max_size=20), MODELS)
def test_a_neutral_form_keeps_its_tokens_whatever_the_model_writes(make, steps, model):
    neutral = NeutralText()
    for name, *arguments in steps:
        getattr(neutral, name)(*arguments)
    (output,) = make()([neutral.row], model)
    neutral.restore(output)  # It raises unless each token is there once, and the pairs nest.
    assert re.findall(r"kt\d+:n?o", output) == re.findall(r"kt\d+:n?o", neutral.row)


def test_no_sentence_is_read_more_often_than_its_work_is_counted(make):
    paragraphs, text, terms = make(), "a <b>b</b> <i>c</i> 1", "a\tAa\nc\tCc"
    assert paragraphs([text], lambda _: "x", terms) == ["Aa <b>x</b> <i>Cc</i> 1"]
    assert paragraphs.read == ["a b c 1", "Aa b Cc \x01", "\x01 b \x02 \x03", "b"]
    work = row_work({"text": text.encode(), "terms": terms.encode()})
    assert work == len(paragraphs.read) * len(text) + len(terms)

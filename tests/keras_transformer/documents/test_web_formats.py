"""HTML, Markdown, JSON and subtitles: what is translated, and what no translation can damage."""

import io
import json
import random
import re
from html.parser import HTMLParser

import pytest
import srt
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from keras_transformer.documents import read_document
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.neutral import TOKEN
from keras_transformer.errors import InputError

HOSTILE = [*"<>&\"'*_`[]()|\\#-!~=+:{}\n", "**", "&amp;", "<b>", "</p>", "{{", "}}", "<?", "1."]
HOSTILE += [
    "\n\n",
    "---",
    "```",
    "[a](b)",
    "<!--",
    "-->",
    "{\\i1}",
    "00:00:09,000 --> 00:00:10,000",
]


def shout(row):
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(TOKEN.split(row)))


def vandal(seed):
    """A model that moves words and whole pairs of tags, and adds characters that mean something."""
    chance = random.Random(seed)

    def joined(items):
        items += chance.choices(HOSTILE, k=chance.randrange(3))
        chance.shuffle(items)
        return "".join(item + chance.choice(["", " ", " ", " "]) for item in items)

    def model(row):
        stack = [[]]
        for place, part in enumerate(TOKEN.split(row)):
            if place % 2 and re.fullmatch(r"<kt\d+>", part):
                stack.append([])
            elif place % 2 and part.startswith("</"):
                inner = joined(stack.pop())
                stack[-1].append(f"<{part[2:]}{inner}{part}")
            else:
                stack[-1] += [part] if place % 2 else part.split()
        return joined(stack[0])

    return model


def read(file_format, text, target="de"):
    return read_document(file_format, io.BytesIO(text.encode()), "in", ("en", target))


def rows(file_format, text):
    return [re.sub(r"kt\d+", "kt", unit.text) for unit in read(file_format, text).units]


def translated(file_format, text, model=shout, target="de", may_fail=False):
    document = read(file_format, text, target)
    texts = []
    for index, unit in enumerate(document.units):
        try:
            texts.append(document.prepare_translation(index, model(unit.text)))
        except UnwritableTranslationError:
            if not may_fail:
                raise
            texts.append(None)
    assert document.write([None] * len(texts)) == text.encode()
    return document.write(texts).decode()


def elements(page):
    """Each element with its ancestors, and the text of code, as another parser reads them."""
    found, around = [], []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            kept = [pair for pair in attributes if pair[0] not in ("alt", "title")]
            found.append(repr((around, tag, kept)))
            around.extend([] if tag in ("br", "hr", "img") else [tag])

        def handle_endtag(self, tag):
            if around[-1:] == [tag]:
                around.pop()

        def handle_data(self, data):
            found.extend([data] if "code" in around else [])

        def handle_comment(self, data):
            found.append(data)

    Parser().feed(page)
    return sorted(found)


def running_text(atoms, pairs):
    def wider(inner):
        wrapped = st.builds(
            lambda pair, text: pair.replace("@", text), st.sampled_from(pairs), inner
        )
        return wrapped | st.lists(inner, min_size=2, max_size=4).map(" ".join)

    return st.recursive(
        st.sampled_from(["a dog", "café", "sees", "1", *atoms]), wider, max_leaves=8
    )


def blocks(shapes, text, separator):
    block = st.builds(lambda shape, inner: shape.replace("@", inner), st.sampled_from(shapes), text)
    return st.lists(block, min_size=1, max_size=4).map(separator.join)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<html lang=en><p>a", '<html lang="de"><p>A'),
        ('<html dir="rtl"><p lang="en-GB">a', '<html dir="ltr" lang="de"><p lang="de">A'),
        ('<html lang="{{ x }}">a', '<html lang="{{ x }}">A'),
        ('<p>say <i lang="fr">oui</i>', '<p>SAY <i lang="fr">oui</i>'),
        (
            '<option> a\n"b"<option value=c>d',
            '<option value="a &quot;b&quot;"> A "B"<option value=c>D',
        ),
        ("<input type=submit name=a value=b>c", "<input type=submit name=a value=b>C"),
        ("<input type=submit value=b>", '<input type=submit value="B">'),
        ('go <i class="material-icons">home</i> now', 'GO <i class="material-icons">home</i> NOW'),
        (
            "<mat-icon>home</mat-icon><a class=icon>b</a>",
            "<mat-icon>home</mat-icon><a class=icon>B</a>",
        ),
        ('<meta property="og:title" content="a">', '<meta property="og:title" content="A">'),
        ('<meta property="og:type" content="a">', '<meta property="og:type" content="a">'),
        (
            "a <svg><text>b</text><style>c</style></svg> d",
            "A <svg><text>B</text><style>c</style></svg> D",
        ),
        ("<textarea placeholder='a'>b</textarea>", "<textarea placeholder='A'>b</textarea>"),
        (
            "<div translate=no>a<p translate=yes>b</p>c</div>",
            "<div translate=no>a<p translate=yes>B</p>c</div>",
        ),
        (
            "a <b translate=no>b <i translate>c</i></b>",
            "A <b translate=no>b <i translate>C</i></b>",
        ),
        ("<p translate=no>a<div>b</div>", "<p translate=no>a<div>B</div>"),
        ("a &#123;&#123;b&#125;&#125;", "A &#123;&#123;B&#125;&#125;"),
        ("a {&lbrace;b}} {{c}}", "A {&lbrace;B}} {{c}}"),
        ("a &lt;?php b ?&gt;", "A &lt;?PHP B ?&gt;"),
        ('a <?php echo $u->n, "?>b"; ?> c', 'A <?php echo $u->n, "?>b"; ?> C'),
        ('<a title="a <%= b("c>") %>">d <% if e %>f', '<a title="A <%= b("c>") %>">D <% if e %>F'),
        ("<p <?= $a->b ?>>c<?php d();", "<p <?= $a->b ?>>C<?php d();"),
        ("a &#99999999999999999999; b", "A &#99999999999999999999; B"),
        (f"a &#{'9' * 5000};", f"A &#{'9' * 5000};"),
    ],
    ids=lambda text: text[:30],
)
def test_a_page_is_translated_without_a_change_in_what_it_does(before, after):
    assert translated("html", before) == after


@pytest.mark.parametrize("target", ["ar", "he", "fa", "dv"])
def test_a_page_gets_its_new_direction(target):
    expected = f'<html lang="{target}" dir="rtl">A'
    assert translated("html", '<html lang="en">a', target=target) == expected


def test_an_icon_is_no_word_of_its_sentence():
    assert rows("html", 'Go <span class="material-symbols-sharp">home</span> now') == [
        "Go <bx kt/> now"
    ]


@pytest.mark.parametrize(
    ("file_format", "text", "translation"),
    [
        ("html", "a b", "{{a}}"),
        ("html", "<a>a</a> b <a>c</a>", "<kt0>a <kt4>c</kt4></kt0>"),
        ("html", "a {% if b %} c {% endif %} d", "a <br kt3/> c <br kt1/> d"),
        ("markdown", "a _b_ c", "a<kt1>b</kt1>c"),
        ("srt", "00:00:01,000 --> 00:00:02,000\na", "<i>a"),
    ],
)
def test_a_translation_that_changes_the_structure_is_refused(file_format, text, translation):
    with pytest.raises(UnwritableTranslationError, match="would change the markup"):
        read(file_format, text).prepare_translation(0, translation)


def test_a_tag_that_never_ends_is_reported():
    document = read("html", "<p>a</p>\n" + "if a <b " * 20_000)
    assert document.units[-1].line == 2
    with pytest.raises(UnwritableTranslationError, match="never ends"):
        document.prepare_translation(len(document.units) - 1, "")


HTML = blocks(
    ["<p>@</p>", "<ul><li>@</li></ul>", "<div title='a b'>@</div>", "<h1>@</h1>\n"],
    running_text(
        [
            "<br>",
            "&amp;",
            "&lt;i&gt;",
            "&nbsp;",
            "<code>a b</code>",
            "<!-- c -->",
            "<img alt=a>",
            "{kt1}",
        ],
        ["<b>@</b>", '<a href="x" title="a b">@</a>', "<span translate=no>@</span>"],
    ),
    "",
)


@settings(max_examples=150)
@given(HTML, st.integers())
def test_no_translation_changes_a_pages_tree(page, seed):
    assert elements(translated("html", page, vandal(seed), may_fail=True)) == elements(page)
    assert elements(translated("html", page)) == elements(page)


MARKDOWN_FILE = """---
title: a dog
---
# {} #

> 1. {} *{}* `b c` [{}](http://d.e "{}")\\
>    ![{}](f.png) <kbd>g</kbd> <http://h.i> https://j.k/l_m.

- [x] {} \\*{}\\* $n_o$[^p] {{{{ q }}}}

| {} | 1 |
|---|---|
| `r\\|s` {} | 2 |

```python
t = 1
```

    u v

<p align="center">
  <img alt="{}"> {}
</p>

<div translate="no">

w

</div>

[^p]: {} {}

[x]: http://y.z
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_markdown_changes_only_in_its_text(start, newline):
    before, after = (
        start + MARKDOWN_FILE.format(*[word] * 14).replace("\n", newline) for word in ("é a", "É A")
    )
    assert translated("markdown", before) == after


@pytest.mark.parametrize(
    "shape",
    [
        '!!! note "a"\n    @',
        ":::tip\n@\n:::",
        "> [!NOTE]\n> @",
        "[^a]: @\n[^b]: @",
        "@\n: @",
        "@\n{% if a %}\n@\n{% endif %}",
        "{{< note >}}\n@\n{{< /note >}}",
        "# @ {#a}",
    ],
)
def test_the_syntax_of_site_generators_keeps_its_lines(shape):
    assert translated("markdown", shape.replace("@", "a dog")) == shape.replace("@", "A DOG")


def test_a_wrapped_paragraph_is_one_text_and_a_link_keeps_its_definition():
    text = "> see [the\n> guide] and\nthe [guide][]\n\n[the guide]: a\n[guide]: b\n"
    assert rows("markdown", text) == ["see <kt>the guide</kt> and the <kt>guide</kt>"]
    assert translated("markdown", text).startswith(
        "> SEE [THE GUIDE][the guide] AND THE [GUIDE][guide]\n"
    )


@pytest.mark.parametrize(
    ("translation", "written"),
    [
        ("2 * a_b [c]", "2 * a_b [c]"),
        ("3. Mai", "3\\. Mai"),
        ("# a", "\\# a"),
        ("*a* <b>", "\\*a\\* \\<b>"),
        ("a\n\nb", "a b"),
    ],
)
def test_markdown_is_escaped_only_where_text_would_become_markup(translation, written):
    assert translated("markdown", "a", lambda row: translation) == written


MARKDOWN = blocks(
    [
        *("@", "# @", "@\n---", "> @\n> b", "- @\n- b", "1. a\n   - @", "a  \n@", "```\n@\n```"),
        *("| a | b |\n|---|---|\n| @ | c |", "a | b\n--|--\n@ | c", "<div>\n@\n</div>"),
    ],
    running_text(
        [
            "`a b`",
            "\\*",
            "&lt;",
            "[r]",
            "![a b](c 'd')",
            "<br>",
            "<http://a.b>",
            "a_b",
            "[",
            "{kt1}",
        ],
        ["*@*", "**@**", "_@_", "~~@~~", '[@](u "a b")', "[@][r]", "<b>@</b>"],
    ),
    "\n\n",
)


@settings(max_examples=150)
@given(MARKDOWN, st.integers())
def test_no_translation_changes_markdowns_tree(text, seed):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    text += "\n\n[r]: /r\n"
    output = translated("markdown", text, vandal(seed), may_fail=True)
    assert elements(render(output)) == elements(render(text))


def test_json_changes_only_in_its_values():
    text = '\ufeff{ "a b" :" %s\\n",\r\n\t"n": [1.50, {"c": "%s"}, "7"],'
    text += '"@a": {"d": ["e"]}, "a b": "%s"}'
    before = text % ('say \\"é\\"', "a\\u003c\\/b\\ud800", "a\\tb")
    assert translated("json", before) == text % ('SAY \\"É\\"', "A\\u003c\\/B\\ud800", "A\\tB")
    assert translated("json", '["caf\\u00e9"]') == '["CAF\\u00c9"]'


def without_messages(value):
    if isinstance(value, list | tuple):
        return [without_messages(item) for item in value]
    if isinstance(value, dict):
        return [(key, without_messages(item)) for key, item in value.items()]
    return str if isinstance(value, str) else value


@given(
    st.recursive(
        st.none() | st.integers() | st.text() | running_text(HOSTILE, ["{@}"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    ),
    st.booleans(),
    st.integers(),
)
def test_no_translation_changes_the_keys_or_the_shape_of_json(value, is_ascii, seed):
    text = json.dumps(value, ensure_ascii=is_ascii, indent=1)
    output = translated("json", text, vandal(seed), may_fail=True)
    assert without_messages(json.loads(output)) == without_messages(value)
    assert translated("json", text, lambda row: row) == text


def cues(*texts, seconds=2):
    times = (f"00:00:{n * seconds:02},000 --> 00:00:{n * seconds + 1:02},500" for n in range(9))
    return "".join(
        f"{n}\n{t}\n{text}\n\n" for n, (t, text) in enumerate(zip(times, texts, strict=False), 1)
    )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["I {\\i1}never{\\i0} said {\\c&HFF&}that{\\r}."],
            ["I <kt>never</kt> said <kt>that</kt>."],
        ),
        (["I never wanted to", "leave this house."], ["I never wanted to leave this house."]),
        (["<i>I went to see</i>", "<i>John.</i>"], ["I went to see John."]),
        (["- Yes.\n- I want", "to go."], ["Yes.", "I want to go."]),
        (["I want", "- to go."], ["I want", "to go."]),
        (["I want", "JOHN: no."], ["I want", "JOHN: no."]),
        (["<font color=red>I want</font>", "to go."], ["I want", "to go."]),
        (["Chapter One", "It rains.", "no"], ["Chapter One", "It rains.", "no"]),
    ],
)
def test_a_sentence_is_read_across_cues_and_speakers_stay_apart(texts, expected):
    assert rows("srt", cues(*texts)) == expected


def test_a_sentence_is_divided_among_its_cues_unless_they_are_far_apart():
    texts = ("<i>I never wanted to</i>", "<i>leave\nthis house.</i>")
    output = translated("srt", cues(*texts), lambda row: "Ich wollte dieses Haus nie verlassen.")
    assert output == cues("<i>Ich wollte dieses</i>", "<i>Haus nie\nverlassen.</i>")
    assert len(rows("srt", cues(*texts, seconds=9))) == 2


def test_a_huge_hour_is_copied():
    cue = "1\n99999999999999999999:00:01,000 --> 99999999999999999999:00:02,000\n%s\n"
    assert translated("srt", cue % "a") == cue % "A"


@settings(max_examples=150)
@given(
    st.lists(
        blocks(
            ["@", "- @.", "{\\an8}@"], running_text(["no,"], ["<i>@</i>", "{\\b1}@{\\b0}"]), "\n"
        ),
        max_size=5,
    ),
    st.integers(),
)
def test_no_translation_changes_the_cues_or_their_tags(texts, seed):
    def structure(text):
        found = list(srt.parse(text))
        assert all(cue.content.strip() and "\n\n" not in cue.content for cue in found)
        pairs = [("<i>", "</i>"), ("{\\b1}", "{\\b0}")]
        balance = [[c.content.count(a) - c.content.count(b) for a, b in pairs] for c in found]
        tags = sorted(re.findall(r"</?[a-z]>|\{\\\w+\}", text))
        return [(cue.index, cue.start, cue.end) for cue in found], balance, tags

    text = cues(*texts)
    assert structure(translated("srt", text, vandal(seed), may_fail=True)) == structure(text)


@pytest.mark.parametrize(
    ("file_format", "text", "message"),
    [
        ("json", '{\n"a": "b",\n"c" "d"}', "in, line 3: not valid JSON"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("markdown", "a\n\0", "in, line 2: a NUL"),
        ("srt", cues("a") + "2\n3 --> 4\nb\n", "in, line 6: not a cue"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_line(file_format, text, message):
    with pytest.raises(InputError, match=message):
        read(file_format, text)

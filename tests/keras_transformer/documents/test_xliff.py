"""XLIFF as CAT tools and frameworks write it. The sample text is synthetic."""

import io
import re
import tracemalloc
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.documents import read_document
from keras_transformer.documents.document import UnwritableTranslationError
from keras_transformer.documents.neutral import TOKEN
from keras_transformer.errors import InputError

MARKED = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
mark = '<mrk mtype="seg" mid="{}">{}</mrk>'.format


def version_1(content, attributes=""):
    return (
        f"<xliff><file><body><trans-unit {attributes}>{content}</trans-unit></body></file></xliff>"
    )


def version_2(*sources, attributes="", before=""):
    segments = "".join(f"<segment><source>{each}</source></segment>" for each in sources)
    return f"<xliff><file><unit {attributes}>{before}{segments}</unit></file></xliff>"


def shout(row):
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(TOKEN.split(row)))


def read(content, encoding="utf-8"):
    return read_document("xliff", io.BytesIO(content.encode(encoding)), "in", ("en", "de"))


def rows(content):
    return [re.sub(r"kt\d+", "kt", unit.text) for unit in read(content).units]


def translated(content, model=shout, notes=(), encoding="utf-8"):
    document, texts = read(content, encoding), []
    for index, unit in enumerate(document.units):
        texts.append(document.prepare_translation(index, model(unit.text)))
        document.review(index, model(unit.text), notes)
    return document.write(texts).decode(encoding)


@pytest.mark.parametrize("target", ['<x id="1"/>', "<ph>%d</ph> ", '<g id="1"><x id="2"/></g>'])
def test_a_target_without_text_is_empty(target):
    assert rows(version_1(f"<source>Save.</source><target>{target}</target>")) == ["Save."]


@pytest.mark.parametrize(
    ("opener", "closer"),
    [
        ('<x id="START_LINK_1"/>', '<x id="CLOSE_LINK"/>'),
        ('<bx id="1" rid="a"/>', '<ex id="2" rid="a"/>'),
        ('<bpt id="1">{</bpt>', '<ept id="1">}</ept>'),
        ('<sc id="1"/>', '<ec startRef="1"/>'),
        ('<sm id="1"/>', '<em startRef="1"/>'),
        ('<ph id="1">&lt;a href="b"&gt;</ph>', '<ph id="2">&lt;/a&gt;</ph>'),
    ],
)
def test_two_halves_are_a_pair(opener, closer):
    content = version_1(f"<source>Please {opener}sign in{closer} now.</source>")
    assert rows(content) == ["Please <kt>sign in</kt> now."]
    assert f"PLEASE {opener}SIGN IN{closer} NOW.</target>" in translated(content)


def test_pairs_that_overlap_must_still_open_first():
    content = version_2('<sc id="1"/>a <sc id="2"/>b<ec startRef="1"/> c<ec startRef="2"/>')
    assert rows(content) == ["<kt>a <bx kt/>b</kt> c<bx kt/>"]
    with pytest.raises(UnwritableTranslationError, match="markup"):
        translated(content, lambda row: re.sub(r"(.*)(<bx kt\d+/>)$", r"\2\1", row))


SEGMENTS = (
    f'<seg-source><g id="1">{mark(1, "I have read")} {mark(2, "the terms.")}</g></seg-source>'
)
EMPTY = '<mrk mtype="seg" mid="{}"/>'.format


@pytest.mark.parametrize(
    ("target", "first"),
    [
        ("", "I HAVE READ"),
        ("<target/>", "I HAVE READ"),
        (f'<target><g id="1">{EMPTY(1)} {EMPTY(2)}</g></target>', "I HAVE READ"),
        (f'<target><g id="1">{mark(1, "Ich las")} {EMPTY(2)}</g></target>', "Ich las"),
    ],
)
def test_each_marked_segment_is_translated_by_itself(target, first):
    expected = f'{MARKED}<g id="1">{mark(1, first)} {mark(2, "THE TERMS.")}</g></target>'
    assert translated(version_1(SEGMENTS + target)) == version_1(SEGMENTS + expected)


def test_trados_locks_and_marks_single_segments():
    status = '<sdl:seg-defs><sdl:seg id="1" locked="true"/><sdl:seg id="2"%s/></sdl:seg-defs>'
    target = f'{MARKED}<g id="1">{mark(1, "")} {mark(2, "THE TERMS.")}</g></target>'
    assert translated(version_1(SEGMENTS + status % "")) == version_1(
        SEGMENTS + target + status % ' conf="Draft" origin="mt"'
    )


@pytest.mark.parametrize(
    ("attribute", "count"),
    [
        ('mq:locked="locked"', 0),
        ('m:locked="true"', 0),
        ('a:readOnly="1"', 0),
        ('m:locked="false"', 1),
    ],
)
def test_any_tools_lock_holds(attribute, count):
    assert len(rows(version_1("<source>Save</source>", attribute))) == count
    assert len(rows(version_2("Save", attributes=attribute))) == count


def test_a_protected_stretch_is_copied_also_across_segments():
    start, end = '<sm id="m" translate="no"/>', '<em startRef="m"/>'
    assert rows(version_2(f"Open {start}Green House{end}")) == ["Open {kt}"]
    output = translated(version_2(f"Open {start}Green ", "Old", f"House{end} now"))
    assert re.findall("<target>(.*?)</target>", output) == [
        f"OPEN {start}Green ",
        "Old",
        f"House{end} NOW",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (version_1("<source>Café</source>", 'maxwidth="3" size-unit="char"'), ["4 characters"]),
        (version_1("<source>Café</source>", 'maxwidth="4" size-unit="char"'), []),
        (version_1("<source>Café</source>", 'maxwidth="3" size-unit="em"'), []),
        (version_1("<source>Café</source>", 'maxbytes="4"'), ["5 bytes"]),
        (version_2("One", "Two", attributes='slr:sizeRestriction="1,5"'), ["6 characters"]),
    ],
)
def test_a_target_that_does_not_fit_gets_a_note(content, expected):
    assert re.findall(r"<note [^>]*>its translation has (\d+ \w+)", translated(content)) == expected


@pytest.mark.parametrize("before", ["", "<originalData/>", "<notes><note>Mine</note></notes>"])
def test_xliff_2_has_its_notes_first_and_in_one_element(before):
    output = translated(version_2("One", "Two", before=before), notes=["a < b"])
    unit = ElementTree.fromstring(output).find("file/unit")
    assert unit.findall("notes") == [unit[0]]
    assert [each.text for each in unit[0]] == ["Mine"] * ("Mine" in before) + ["a < b"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-be", "utf-32", "utf-8"])
@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0" encoding="UTF-16"?>'])
def test_a_file_keeps_its_real_encoding(encoding, declaration):
    output = translated(declaration + version_1("<source>café</source>"), encoding=encoding)
    assert output == declaration + version_1(f"<source>café</source>{MARKED}CAFÉ</target>")


@pytest.mark.parametrize(
    "declared",
    [" ".join(f'a{n} CDATA "b"' for n in range(5000)), f'a CDATA "{"b" * 50_000}"'],
    ids=["many", "long"],
)
def test_a_dtd_cannot_multiply_the_files_size(declared):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="line 1: its DTD declares too many attributes"):
            read(f"<!DOCTYPE xliff [<!ATTLIST x {declared}>]><xliff>{'<x/>' * 1000}</xliff>")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_tag_may_have_any_number_of_spaces():
    output = translated(version_1(f"<source>a</source><target{' ' * 500_000}/>"))
    assert output == version_1(f"<source>a</source>{MARKED}A</target>")


TEXT = st.sampled_from(["dog", " ", "&amp;", "&lt;b&gt;", "{kt0}", '<x id="x"/>', "<ph>%d</ph>"])
WRAPPERS = ['<g id="g">{}</g>', '<bx id="b"/>{}<ex id="b"/>', '<bx id="lone"/>{}']
INLINE = st.recursive(
    TEXT,
    lambda inner: st.builds(
        lambda wrapper, parts: wrapper.format("".join(parts)),
        st.sampled_from(WRAPPERS),
        st.lists(inner, max_size=3),
    ),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(INLINE, st.data())
def test_an_answer_is_refused_or_has_the_sources_codes(inline, data):
    content = version_1(f"<source>a {inline}</source>")

    def sides(model):
        return ElementTree.fromstring(translated(content, model)).find("file/body/trans-unit")

    def model(row):
        added = st.lists(st.sampled_from(["<", "&", "</g>", "<x/>", "\x01", "]]>"]), max_size=2)
        return "".join(data.draw(st.permutations([*TOKEN.split(row), *data.draw(added)])))

    source, target = sides(str)
    assert list(source.itertext()) == list(target.itertext())
    try:
        source, target = sides(model)
    except UnwritableTranslationError:
        return
    codes = [
        [(each.tag, each.get("id", "")) for each in side.iter()][1:] for side in (source, target)
    ]
    assert sorted(codes[0]) == sorted(codes[1])
    halves = [tag for tag, name in codes[1] if name == "b"]
    assert all(halves[:n].count("bx") >= halves[:n].count("ex") for n in range(len(halves)))

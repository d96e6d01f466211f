"""XLIFF, PO and TMX as corpora, and TBX as a glossary. The sample text is synthetic."""

import pytest

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.formats import FORMATS
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(suffix, content, **languages):
        (path := tmp_path / f"a.{suffix}").write_text(content)
        return [
            row[:2] for row in FORMATS[suffix].read(str(path), DataSettings(dir=".", **languages))
        ]

    return read


def xliff_1(*units):
    body = "".join(f"<trans-unit>{unit}</trans-unit>" for unit in units)
    languages = 'source-language="en-GB" target-language="de"'
    return f"<xliff><file {languages}><body>{body}</body></file></xliff>"


def test_xliff_gives_only_what_a_person_has_finished(read):
    states = [
        "",
        'state="final" state-qualifier="fuzzy-match"',
        'state="translated"',
        'state="new"',
    ]
    states += [
        'state="needs-review-translation"',
        'state="translated" state-qualifier="fuzzy-match"',
    ]
    units = [f"<source>a{n}</source><target {each}>b{n}</target>" for n, each in enumerate(states)]
    content = xliff_1(*units, "<source>c</source>", "<source>d</source><target/>")
    assert read("xlf", content) == [("a0", "b0"), ("a1", "b1"), ("a2", "b2")]
    assert read("xliff", content, source="de", target="en")[0] == ("b0", "a0")
    with pytest.raises(
        InputError, match="line 1: it translates en-GB into de, and the corpus is en-fr"
    ):
        read("xlf", content, target="fr")


def test_the_marked_sentences_of_a_unit_are_pairs(read):
    marked = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    unit = f"<source>A. B.</source><seg-source>{marked('A.', 'B.')}</seg-source>"
    assert read("xlf", xliff_1(f"{unit}<target>{marked('C.', 'D.')}</target>")) == [
        ("A.", "C."),
        ("B.", "D."),
    ]


def test_xliff_2_finds_a_codes_text_in_its_unit(read):
    content = """<xliff srcLang="en" trgLang="de"><file><unit>
    <originalData><data id="d">%d</data></originalData>
    <segment><source><ph id="1" dataRef="d"/> <pc>files</pc></source>
        <target><ph id="1" dataRef="d"/> <pc>Dateien</pc></target></segment>
    <segment state="translated" subState="keras-transformer:mt">
        <source>a</source><target>b</target></segment>
    <segment state="initial"><source>a</source><target>b</target></segment></unit></file></xliff>"""
    assert read("xlf", content) == [("%d files", "%d Dateien")]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Delete <ph>%d</ph> files", "Delete %d files"),
        ("Delete (<ph>{count}</ph>x)", "Delete ({count}x)"),
        ('Delete <ph x="2" id="2"/> files', "Delete {2} files"),
        ("Open <ph>ProductName</ph>.", "Open {ProductName}."),
        ("A <bpt>&lt;b&gt;</bpt>dog<ept>&lt;/b&gt;</ept>", "A dog"),
        ("A claim<ph>1</ph>.", "A claim."),
    ],
)
def test_a_code_that_stands_for_text_stays_as_a_placeholder(read, written, expected):
    variants = "".join(
        f'<tuv xml:lang="{each}"><seg>{written}</seg></tuv>' for each in ("en", "de")
    )
    assert read("tmx", f"<tmx><body><tu>{variants}</tu></body></tmx>") == [(expected, expected)]
    assert read("xlf", xliff_1(f"<source>{written}</source><target>{written}</target>")) == [
        (expected, expected)
    ]


def test_a_catalogue_gives_neither_fuzzy_nor_untranslated_nor_obsolete_entries(read):
    entries = [
        'msgid ""\nmsgstr ""\n"Language: de_AT\\n"',
        'msgid "a\\n"\n"b"\nmsgstr "c"',
        'msgid "%d dog"\nmsgid_plural "%d dogs"\nmsgstr[0] "%d Hund"\nmsgstr[1] "%d Hunde"',
        '#, fuzzy\nmsgid "d"\nmsgstr "e"',
        'msgid "f"\nmsgstr ""',
        'msgid "a cat"\nmsgid_plural "cats"\nmsgstr[0] "eine Katze"\nmsgstr[1] ""',
        '#~ msgid "g"\n#~ msgstr "h"',
    ]
    content = "\n\n".join(entries)
    assert read("po", content) == [
        ("a b", "c"),
        ("%d dog", "%d Hund"),
        ("%d dogs", "%d Hunde"),
        ("a cat", "eine Katze"),
    ]
    with pytest.raises(InputError, match="into de_AT, and the corpus is en-fr"):
        read("po", content, target="fr")


@pytest.mark.parametrize(
    "names", [("termEntry", "langSet", "tig"), ("conceptEntry", "langSec", "termSec")]
)
def test_tbx_gives_each_source_term_its_preferred_target(tmp_path, names):
    entry, language, section = names

    def terms(code, written):
        sections = (
            f"<{section}><term>{term}</term>"
            f'<termNote type="administrativeStatus">{status}</termNote></{section}>'
            for term, _, status in (each.partition(":") for each in written.split())
        )
        return f'<{language} xml:lang="{code}">{"".join(sections)}</{language}>'

    concepts = [
        ("bird fowl", "Vogel:admittedTerm-admn-sts Piepmatz:preferredTerm-admn-sts"),
        ("dog", "Köter:deprecatedTerm-admn-sts Hund"),
        ("bank", "Bank"),
        ("bank", "Ufer"),
        ("cat", ""),
    ]
    body = "".join(
        f"<{entry}>{terms('de', de)}{terms('en-US', en)}</{entry}>" for en, de in concepts
    )
    (path := tmp_path / "a.tbx").write_text(f"<tbx><text><body>{body}</body></text></tbx>")
    assert read_glossary(str(path), DataSettings(dir=".")) == {
        "bird": "Piepmatz",
        "fowl": "Piepmatz",
        "dog": "Hund",
    }

"""XLIFF, PO and TMX as corpora, and TBX as a glossary. The sample text is synthetic."""

import pytest

from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.cleaning.checks import require_few_dropped
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.data.reading.formats import FORMATS
from keras_transformer.data.reading.glossary import read_glossary
from keras_transformer.documents.plural_forms import PluralForms
from keras_transformer.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(suffix, content, **languages):
        (path := tmp_path / f"a.{suffix}").write_text(content)
        rows = FORMATS[suffix].read(str(path), DataSettings(dir=".", **languages))
        return [row[:2] if row.target else row.reason for row in rows]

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
    assert read("xlf", content) == [("a0", "b0"), ("a1", "b1"), ("a2", "b2"), *["draft"] * 3]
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
    assert read("xlf", content) == [("%d files", "%d Dateien"), "draft", "draft"]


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
        'msgid "translator-credits"\nmsgstr "Erika"',
        '#~ msgid "g"\n#~ msgstr "h"',
    ]
    content = "\n\n".join(entries)
    assert read("po", content) == [
        ("a b", "c"),
        ("%d dog", "%d Hund"),
        ("%d dogs", "%d Hunde"),
        "draft",
        ("a cat", "eine Katze"),
        "not_prose",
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


@pytest.mark.parametrize(
    "change",
    [
        '<mrk mtype="x-sdl-deleted">schläft</mrk><mrk mtype="x-sdl-added">bellt</mrk>',
        '<mrk mtype="x-mq-tc" mq:tctype="del"><g>schläft</g></mrk><mrk mtype="x-mq-tc">bellt</mrk>',
        "<del>schläft</del><ins>bellt</ins>",
    ],
)
def test_a_tracked_deletion_is_not_learned(read, change):
    content = xliff_1(f"<source>It barks.</source><target>Er {change}.</target>")
    assert read("xlf", content) == [("It barks.", "Er bellt.")]


@pytest.mark.parametrize(
    ("on_unit", "on_segment", "is_learned"),
    [
        ("", 'conf="Draft"', False),
        ("", 'conf="RejectedSignOff"', False),
        ("", 'conf="Translated" origin="nmt"', False),
        ("", 'origin="tm" percent="80"', False),
        ("", 'conf="Translated" origin="interactive"', True),
        ("", 'conf="ApprovedTranslation" origin="mt"', True),
        ('mq:status="MachineTranslated"', "", False),
        ('mq:status="PartiallyEdited"', "", False),
        ('mq:status="ManuallyConfirmed"', "", True),
        ('m:confirmed="0"', "", False),
        ('m:confirmed="1" m:trans-origin="mt"', "", False),
        ('m:confirmed="1" m:trans-origin="mt" m:level-edited="true"', "", True),
        ('approved="no"', "", False),
    ],
)
def test_a_tools_own_status_counts(read, on_unit, on_segment, is_learned):
    marked = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    content = xliff_1(
        f"<seg-source>{marked('Yes')}</seg-source><target>{marked('Ja')}</target>"
        f'<sdl:seg-defs><sdl:seg id="1" {on_segment}/></sdl:seg-defs>'
    ).replace("<trans-unit", f"<trans-unit {on_unit}")
    assert read("xlf", content) == [("Yes", "Ja") if is_learned else "draft"]


@pytest.mark.parametrize(
    ("language", "singular", "expected"),
    [
        ("ja", "%d file", [("%d files", "0")]),
        ("pl", "a file", [("a file", "0"), ("%d files", "1"), ("%d files", "2")]),
        ("ru", "a file", [("%d files", form) for form in "012"]),
        ("lv", "%d file", [("%d files", "0"), ("%d file", "1"), ("%d files", "2")]),
        ("ar", "%d file", [("%d file", "1"), *[("%d files", form) for form in "345"]]),
    ],
)
def test_plural_forms_are_paired_by_their_rule(read, language, singular, expected):
    rule = PluralForms.of_language(language)
    forms = " ".join(f'msgstr[{n}] "{n}"' for n in range(len(rule.numbers)))
    content = f'msgid "" msgstr "Plural-Forms: {rule.field}"\n'
    assert read("po", f'{content}msgid "{singular}" msgid_plural "%d files" {forms}') == expected


def catalogue(language, *pairs, flags=""):
    entries = "".join(f'{flags}\nmsgid "{source}" msgstr "{target}"\n' for source, target in pairs)
    return f'msgid "" msgstr "Language: {language}"\n{entries}'


def test_a_folder_of_translators_files_is_a_corpus(tmp_path):
    pairs = [("Pull Request",) * 2, ("Nobody translated this sentence.",) * 2]
    contents = {
        "app/de/LC_MESSAGES/app.po": catalogue("de", ("A dog", "Ein Hund"), *pairs),
        "de.po": catalogue("de", ("A cow", "Ein Kuh"), flags="#, fuzzy"),
        "empty.po": catalogue("de", ("A hen", "")),
        "en.po": catalogue("en", ("A dog", "A hound")),
        "fr.po": catalogue("", ("A dog", "Un chien")),
        "job.sdlxliff": xliff_1("<source>A cat</source><target>Eine Katze</target>"),
        "val.mqxliff": xliff_1("<source>A bird</source><target>Ein Vogel</target>"),
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    found = find_corpus(DataSettings(dir=str(tmp_path)), tmp_path)
    assert not any(check_input(each, "translation") for each in found.inputs)
    corpus = Corpus(found, CleanSettings())
    assert corpus.counts == {"train": 3, "validation": 1, "draft": 1, "copy": 1}
    assert pairs[0] in list(corpus.train)
    assert "not read: empty.po, en.po, fr.po." in found.warnings()[0]
    with pytest.raises(InputError, match="has a translation for es-it"):
        find_corpus(DataSettings(dir=str(tmp_path / "app"), source="es", target="it"), tmp_path)


def test_a_file_of_drafts_says_so(tmp_path):
    (path := tmp_path / "a.po").write_text(catalogue("de", ("A cow", "Kuh"), flags="#, fuzzy"))
    (text,) = find_corpus(DataSettings(dir=str(path)), tmp_path).inputs
    with pytest.raises(InputError, match="no finished translation, and 1 marked as fuzzy"):
        check_input(text, "translation")


def test_drafts_do_not_count_towards_the_share_that_stops_a_run():
    require_few_dropped({"train": 9, "draft": 90, "copy": 1}, 0.25, "rejects.csv")
    with pytest.raises(InputError, match="5 of 10 dropped"):
        require_few_dropped({"train": 5, "draft": 90, "copy": 5}, 0.25, "rejects.csv")

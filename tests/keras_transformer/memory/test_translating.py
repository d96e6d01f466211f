"""From a memory to a row, a line or a document."""

import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import tensorflow as tf
from click.testing import CliRunner

import keras_transformer as kt
from keras_transformer.cli import translate as command
from keras_transformer.documents import read_document
from keras_transformer.documents.po_syntax import PoFile
from keras_transformer.inference.signature import Signatures

DOG = "The dog sees the cat.", "Der Hund sieht die Katze."


class Parrot(Signatures):
    """Writes its match's translation, ending in `last`. Alone, it writes in upper case."""

    def __init__(self, last=b"neu"):
        self.last, self.calls = last, []

    def _predict(self, signature, inputs):
        self.calls.append((signature, inputs))
        texts = [re.sub(rb"\S+$", self.last, t) for t in inputs.get("match_translation", ())]
        texts = texts or [
            each.upper().replace(b"KT", b"kt").replace(b":O", b":o") for each in inputs["text"]
        ]
        return [{"translation": texts, "score": [-1] * len(texts), "error": [b""] * len(texts)}]


def guided(engine, *rows):
    names = "text", "terms", "match_source", "match_translation"
    columns = ([each.encode(errors="surrogatepass") for each in c] for c in zip(*rows, strict=True))
    return engine.run("memory", dict(zip(names, columns, strict=True)))


def test_even_an_untrained_model_follows_a_match_of_its_own_source(loaded):
    (text,) = guided(loaded, (DOG[0], "", *DOG))["translation"]
    assert text.decode().startswith(DOG[1][:-1])


def test_a_row_is_guided_by_its_own_match_alone(loaded):
    rows = [("A bird.", "", "", ""), (DOG[0], "", *DOG), ("A cat.", "", "a", "\ud800")]
    rows.append(("A fish.", "", "long " * 3000, "lang " * 3000))
    together = guided(loaded, *rows)
    assert together["translation"][0].decode() == loaded.translate(["A bird."])[0].text
    assert together["translation"][1] == guided(loaded, rows[1])["translation"][0]
    assert list(together["error"]) == [b"", b"", b"the match's translation is not valid UTF-8", b""]


def test_terms_and_markup_survive_a_match_that_lacks_them(loaded):
    row = "The <b>dog</b> sees %s.", "dog\tWauwau", *DOG
    (text,) = guided(loaded, row)["translation"]
    assert [text.count(each) for each in (b"<b>", b"</b>", b"%s", b"Wauwau")] == [1] * 4


def test_a_matchs_placeholders_keep_their_identity_for_the_model(translator):
    pair = translator.engine.graph._segmenter.as_model_pair(
        tf.constant(["Put {a} on <b>{b}</b>.", "Hi"]),
        tf.constant(["<b>{b}</b> trägt {a} {c}.", ""]),
    )
    (source, _), (target, empty) = ([each.decode() for each in side.numpy()] for side in pair)
    _, first, _, second = source.rstrip(".").split(" ")
    assert (first != second, target, empty) == (True, f"{second} trägt {first} .", "")


def test_each_row_takes_its_own_way_and_names_its_match(remember):
    memory, engine = remember(DOG, ("_Open the door", "Tür ö_ffnen")), Parrot()
    rows = engine.translate(["Far away", DOG[0], "_Open the window", ""], memory=memory)
    assert [row.text for row in rows] == ["FAR AWAY", DOG[1], "_Tür neu", ""]
    assert [row.match and row.match[2::2] for row in rows] == [None, (100, 1), (75, 2), None]
    assert [(name, len(inputs["text"])) for name, inputs in engine.calls] == [
        ("memory", 1),
        ("serving_default", 2),
    ]


@pytest.mark.parametrize(
    ("source", "text"), [("do apply it", "do not apply it"), ("do not apply it", "do apply it")]
)
def test_a_match_that_comes_back_despite_a_changed_source_is_dropped(remember, source, text):
    (row,) = Parrot(b"anwenden").translate([text], memory=remember((source, "anwenden")))
    assert (row.text, row.match) == (text.upper(), None)


def test_a_glossary_wins_over_an_exact_match(remember):
    memory, engine = remember(DOG), Parrot()
    assert engine.translate([DOG[0]], glossary={"dog": "Hund"}, memory=memory)[0].text == DOG[1]
    (row,) = engine.translate([DOG[0]], glossary={"dog": "Köter"}, memory=memory)
    assert (row.match.similarity, engine.calls[0][1]["terms"]) == (99, ["dog\tKöter".encode()])


def test_a_correction_counts_from_the_next_call(remember, translator):
    memory = remember(DOG)
    remember(DOG, (DOG[0], "Der Hund erblickt die Katze."))
    assert translator.translate([DOG[0]], memory=memory) == ["Der Hund erblickt die Katze."]


def test_what_cannot_take_effect_is_refused(remember, loaded, monkeypatch):
    memory = remember(DOG)
    for options, message in (
        ({"memory": "memory.tmx"}, "must be a Memory"),
        ({"memory": memory, "beam_size": 2}, "not both"),
        ({"memory": memory, "contexts": []}, "one value for each"),
        ({"contexts": ["a"]}, "only for a memory"),
    ):
        with pytest.raises(kt.InputError, match=message):
            loaded.translate(["A"], **options)
    monkeypatch.delitem(loaded.signatures, "memory")
    with pytest.raises(kt.InputError, match=r"no signature 'memory'.*export"):
        loaded.translate([DOG[0]], memory=memory)


@pytest.fixture
def translate(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "load_quietly", lambda _: Parrot())

    def translate(stdin, memory, *options):
        words = ["--model=a", "--languages=en-de", f"--memory={tmp_path / memory}", *options]
        result = CliRunner().invoke(command.translate, words, stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return translate


def test_details_name_the_match(remember, translate, tmp_path):
    remember(DOG)
    lines = translate(f"{DOG[0]}\nElse\n", "memory.jsonl", "--details").splitlines()
    place = {"file": str(tmp_path / "memory.jsonl"), "line": 1}
    match = {"source": DOG[0], "target": DOG[1], "similarity": 100, **place}
    assert [json.loads(line)["match"] for line in lines] == [match, None]


def test_a_catalogue_gets_approved_messages_byte_for_byte(translate, tmp_path):
    entries = {
        'msgctxt "month"\nmsgid "May"': '"Mai"',
        'msgctxt "verb"\nmsgid "May"': r'"Darf\nich"',
        '#, c-format\nmsgid " -a  copy %s\\n  to %s, 5%%\\n"': r'" -a %2$s\n aus %1$s, 5 %%\n"',
        'msgid "could not\\nopen \\"the\\" file"': '"Datei geht nicht auf"',
    }
    approved = "\n".join(f"{head}\nmsgstr {text}\n" for head, text in entries.items())
    (tmp_path / "de.po").write_text(approved)
    template = "\n".join(f'{head}\nmsgstr ""\n' for head in entries).replace("file", "door")
    written = translate(template, "de.po", "--format=po")
    ours, theirs = (PoFile(each.encode(), "").entries for each in (written, approved))
    assert [each.targets for each in ours[:3]] == [each.targets for each in theirs[:3]]
    assert ["fuzzy" in each.flags for each in ours] == [False, False, False, True]
    assert "# keras-transformer: 100% match in de.po, line 2\n" in written
    assert '#, fuzzy\n#| msgid ""\n#| "could not\\n"\n#| "open \\"the\\" file"\nmsgid' in written
    assert translate("May\n", "de.po") == "Darf ich\n"
    if shutil.which("msgcat"):
        subprocess.run(["msgcat", "-"], input=written.encode(), check=True, capture_output=True)


def test_an_approved_message_that_would_break_the_program_is_left_to_the_model(translate, tmp_path):
    (tmp_path / "de.po").write_text('msgid "copy %s"\nmsgstr "%d kopieren"\n')
    written = translate('#, c-format\nmsgid "copy %s"\nmsgstr ""\n', "de.po", "--format=po")
    assert ("kopieren" in written, "match" in written, "COPY %s" in written) == (False, False, True)


XLIFF = {
    "1.2": (
        '<xliff version="1.2"><file source-language="en" target-language="de"><body>{}</body>'
        "</file></xliff>",
        '<trans-unit id="{}"><source>{}</source>{}</trans-unit>',
        '<g id="{}">{}</g>',
    ),
    "2.0": (
        '<xliff version="2.0" srcLang="en" trgLang="de"><file id="f">{}</file></xliff>',
        '<unit id="{}"><segment state="{{state}}"><source>{}</source>{}</segment></unit>',
        '<pc id="{}">{}</pc>',
    ),
}


@pytest.mark.parametrize("version", XLIFF)
def test_xliff_records_matches_as_its_version_has_them(translate, tmp_path, version):
    file, unit, code = (each.format for each in XLIFF[version])
    known = unit(1, f"Use {code(1, 'Save')}", f"<target>{code(1, 'Sichern')} nutzen</target>")
    known += unit(2, "Tom &amp; the cat", "<target>Tom &amp; die Katze</target>")
    (tmp_path / "old.xlf").write_text(file(known).replace("{state}", "final"))
    job = file(unit(1, f"Use {code(7, 'Save')}", "") + unit(2, "Tom &amp; the dog", ""))
    written = translate(job.replace("{state}", "initial"), "old.xlf", "--format=xliff")
    assert f">{code(7, 'Sichern')} nutzen</target>" in written
    assert not read_document("xliff", io.BytesIO(written.encode()), "written").units

    root = ElementTree.fromstring(written)
    if version == "1.2":
        states = [each.find("target").get("state-qualifier") for each in root.iter("trans-unit")]
        assert states == ["exact-match", "mt-suggestion"]
        matches = list(root.iter("alt-trans"))
        assert [each.get("match-quality") for each in matches] == ["100%", "75%"]
    else:
        matches = [each[0][0] for each in root.iter("unit")]
        assert matches[0].tag == "{urn:oasis:names:tc:xliff:matches:2.0}match"
        assert [each.get("similarity") for each in matches] == ["100", "75"]
        assert [m.get("ref") for m in matches] == [f"#{s.get('id')}" for s in root.iter("segment")]
    assert (matches[1].get("origin"), matches[1][1].text) == ("old.xlf", "Tom & die Katze")


def test_standalone_codes_of_xliff_match_exactly(translate, tmp_path):
    file, unit, _ = (each.format for each in XLIFF["1.2"])
    source = '(13)<x id="1"/>It is <bx id="2" rid="a"/>safe<ex id="3" rid="a"/> for <x id="4"/> now'
    target = '(13)<x id="1"/>Für <x id="4"/> ist es <bx id="2" rid="a"/>gut<ex id="3" rid="a"/>'
    (tmp_path / "old.xlf").write_text(file(unit(1, source, f"<target>{target}</target>")))
    written = translate(file(unit(1, source, "")), "old.xlf", "--format=xliff")
    assert f'"exact-match">{target}</target>' in written

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.memory import index
from keras_transformer.memory.segment import Segment


def opened(path, content=None):
    if content is not None:
        path.write_text(content)
    return kt.Memory(path, source="en", target="de")


@pytest.mark.parametrize(
    ("source", "target", "text", "approved"),
    [
        ("Open it", "Öffnen", "  Open  it\n", "  Öffnen\n"),
        ("Café", "Kaffee", "Cafe\u0301", "Kaffee"),
        ("Copy %s to %s", "%2$s aus %1$s", "Copy %s to %s", "%2$s aus %1$s"),
        ("Copy %s to %s", "%s nach %s", "Copy {a} to {b}", "{a} nach {b}"),
        ("Copy {a} to {b}", "{b} aus {a}", "Copy {b} to {x}", "{x} aus {b}"),
        ("Copy %d of them", "%d kopieren", "Copy {kt1:no} of them", "{kt1:no} kopieren"),
        ("Use <b>Save</b>", "<b>Sichern</b>!", 'Use <a id="1">Save</a>', '<a id="1">Sichern</a>!'),
        ("Use <b>Save</b>", "<b>Sichern</b>!", "Use Save", "Sichern!"),
        ("Page 2 of 30", "Von 30 die 2", "Page 30 of 45", "Von 45 die 30"),
        ("Version 1.5 is out", "1.5 ist da", "Version 2.10 is out", "2.10 ist da"),
        ("One line\nand more", "Eine\nund mehr", "One line and more", "Eine und mehr"),
        ("One line\nand more", "Eine\nund mehr", "One line\nand more", "Eine\nund mehr"),
        # In each of these, putting the new ones in could be wrong.
        ("Copy {a} to {b}", "{b} aus {a}", "Copy %s to %d", ""),
        ("Copy {a} to {b}", "{b} aus {a}", "Copy {kt1:o} to {kt3:o}", ""),
        ("Wait 2 min", "2 Minuten warten", "Wait 1 min", ""),
        ("Wait 2 min", "Zwei Minuten warten", "Wait 3 min", ""),
        ("Wait 1.5 min", "1,5 Minuten warten", "Wait 2.5 min", ""),
        ("Wait 2 min", "2 Minuten warten", "Wait 2.5 min", ""),
        ("Page 2 of 2", "Seite 2 von 2", "Page 2 of 3", ""),
        ("Use Save now", "Jetzt sichern", "Use <b>Save</b> now", ""),
        ("Open the file", "Datei öffnen", "open the file", ""),
        ("Use <b>Save</b> now", "Jetzt <b>Sichern</b>", "Use Save <b>now</b>", ""),
        ("We need a <file>", "Es fehlt <file>", "We need a <directory>", ""),
        ("We cannot open <path>", "Kann <path> nicht öffnen", "We cannot open", ""),
        ("We cannot open <x/>", "Kann <x/> nicht öffnen", "We cannot open", ""),
        ("Lunch at 12:30 pm", "Essen um 12:30 Uhr", "Lunch at 1:30 pm", ""),
    ],
)
def test_an_exact_match_gets_the_new_variables(remember, source, target, text, approved):
    match = remember((source, target)).find(text)
    assert (match.approved, match.similarity == 100) == (approved, bool(approved))


def test_a_number_keeps_its_plural_form_in_the_targets_language(remember):
    memory = remember(("Keep 2 files", "Zachowaj 2 pliki"), target="pl")
    assert [memory.find(f"Keep {n} files").approved for n in (23, 5)] == ["Zachowaj 23 pliki", ""]


@given(st.lists(st.sampled_from([*"a 1.%{}<>/\n", "%s", "{x}", "<b>", "</b>", "{kt1}"])))
def test_any_text_adapts_to_itself_and_never_fails_on_another(parts):
    one, other = (
        Segment("".join(parts)),
        Segment("".join(parts).replace("1", "7").replace("x", "y")),
    )
    assert one.adapt(one, one, "de") == one.text
    assert other.adapt(one, one, "de") in (None, other.text)


def test_the_nearest_is_found_and_a_far_one_is_not(remember):
    memory = remember(("could not open the file", "A"), ("could not close the door", "B"))
    assert memory.find("could not open the socket")[:3] == ("could not open the file", "A", 80)
    assert [memory.find(text) for text in ("open a window today", "12", "\ud800a", '" OR *')] == [
        None
    ] * 4


def test_a_rare_word_finds_its_pair_among_many_that_share_the_rest(remember, monkeypatch):
    monkeypatch.setattr(index, "MAX_PAIRS_OF_TERM", 20)
    others = [(f"could not open the x{n} now", f"x{n} geht nicht auf") for n in range(40)]
    memory = remember(("could not open the zebra crossing", "Zebrastreifen geht nicht"), *others)
    assert memory.find("could not shut the zebra crossing").line == 1


def test_context_counts_and_then_age(remember):
    memory = remember(("May", "Mai", "month"), ("May", "Darf", "verb"), ("May", "Kann", "verb"))
    assert [memory.find("May", c).approved for c in ("month", "verb", None)] == [
        "Mai",
        "Kann",
        "Kann",
    ]
    assert memory.find("May", "a name").similarity == 99


def test_a_tmx_file_has_dates_and_codes(tmp_path):
    def unit(date, target):
        bold = '<bpt i="1">&lt;b&gt;</bpt>{}<ept i="1">&lt;/b&gt;</ept>'.format
        return (
            f'<tu changedate="{date}0101T000000Z"><tuv xml:lang="en"><seg>Use {bold("it")}</seg>'
            f'</tuv><tuv xml:lang="de"><seg>{bold("Es")} {target}</seg></tuv></tu>'
        )

    content = f"<tmx><body>{unit(2024, 'nutzen')}{unit(2019, 'brauchen')}</body></tmx>"
    memory = opened(tmp_path / "memory.tmx", content)
    assert memory.find("Use <kt1>it</kt1>").approved == "<kt1>Es</kt1> nutzen"


def test_the_newest_wins_across_a_folders_files_and_formats(remember, tmp_path):
    remember(("Wait 5 minutes", "Fünf Minuten warten"), ("Quit", "Ende"), name="all/a.jsonl")
    os.utime(tmp_path / "all/a.jsonl", (1.5e9, 1.5e9))  # In 2017.
    units = (
        f'<tu changedate="{year}0101T000000Z"><tuv xml:lang="en"><seg>{en}</seg></tuv>'
        f'<tuv xml:lang="de"><seg>{de}</seg></tuv></tu>'
        for year, en, de in ((2010, "Wait 5 minutes", "5 Minuten"), (2020, "Quit", "Schluss"))
    )
    (tmp_path / "all/z.tmx").write_text(f"<tmx><body>{''.join(units)}</body></tmx>")
    memory = opened(tmp_path / "all")
    found = [memory.find(text).approved for text in ("Wait 5 minutes", "Wait 7 minutes", "Quit")]
    assert found == ["Fünf Minuten warten", "", "Schluss"]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("en,de\nSize,Größe\n".encode("cp1252"), r"Save it as UTF-8\.$"),
        (b"English,German\nsize of it,seine Menge\n", r"Name its two sides en and de\.$"),
    ],
)
def test_a_spreadsheet_that_is_refused_is_told_what_to_do(tmp_path, content, advice):
    (tmp_path / "memory.csv").write_bytes(content)
    with pytest.raises(kt.InputError, match=advice):
        opened(tmp_path / "memory.csv")


def test_changed_files_are_taken_in_without_indexing_the_rest(remember, tmp_path, monkeypatch):
    remember(("Save", "Retten"), ("Quit now", "Ende"), name="spans/9.jsonl")
    remember(("Save", "Sichern"), name="spans/10.jsonl")
    memory = opened(tmp_path / "spans/*.jsonl")
    assert memory.find("Save").approved == "Sichern"

    added, add = [], index.Index._add
    monkeypatch.setattr(index.Index, "_add", lambda *a: added.append(a[1].source) or add(*a))
    (tmp_path / "spans/10.jsonl").unlink()
    (tmp_path / "spans/9.jsonl").write_text(
        '{"en":"Help","de":"Hilfe"}\n{"en":"Save","de":"Retten"}'
    )
    memory.refresh()
    for each in (memory, opened(tmp_path / "spans/*.jsonl")):
        assert (each.find("Save").approved, each.find("Save").line) == ("Retten", 2)
        assert (each.find("Help").approved, each.find("Quit now please")) == ("Hilfe", None)
    assert added == ["Help"]


def test_a_file_that_goes_bad_is_named_and_loses_nothing(remember, tmp_path):
    memory = remember(("Save", "Sichern"))
    (tmp_path / "memory.jsonl").write_text('{"en": "Save", "de": "Retten"}\n{"en": ')
    with pytest.raises(kt.InputError, match=r"memory.jsonl, line 2: not JSON.*each line\.$"):
        memory.refresh()
    assert memory.find("Save").approved == "Sichern"


def test_a_wrong_memory_is_refused(remember, corpus, tmp_path, cache):
    with pytest.raises(kt.InputError, match=r"none\.tmx does not exist\.$"):
        opened(tmp_path / "none.tmx")
    assert not cache.exists()
    with pytest.raises(kt.InputError, match="has no approved translation"):
        remember(("Save", ""))
    with pytest.raises(kt.InputError, match="must be in en"):
        remember(*(pair[::-1] for pair in corpus.validation))
    assert (cache / "keras-transformer/memories").stat().st_mode & 0o077 == 0


def test_a_client_with_a_memory_needs_no_tensorflow():
    code = "import sys, serving.client, keras_transformer as kt; kt.Memory; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rapidfuzz" in loaded
    assert "tensorflow" not in loaded

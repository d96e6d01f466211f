import csv
import logging
import time

import pytest

from keras_transformer.data import records
from keras_transformer.data.cleaning.rejects import join_rejects
from keras_transformer.errors import InputError
from keras_transformer.inference.signature import Translation
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis import monolingual, pairs, progress, translations
from keras_transformer.synthesis.translations import Translations


class Lexicon:
    """An engine that looks sentences up, and that is killed by one that it lacks."""

    def __init__(self, known):
        self.known, self.asked = known, []

    def translate(self, texts, beam_size):
        self.asked += texts
        return [Translation(self.known[text], 0.0, "") for text in texts]


@pytest.fixture
def workdir(tmp_path):
    return Workdir(tmp_path / "work")


@pytest.fixture
def write(prepare, saved_model, workdir, monkeypatch):
    monkeypatch.setattr(monolingual, "SHARD_SENTENCES", 2)
    monkeypatch.setattr(translations, "_convert", lambda model, output: None)

    def write(lines, engine, *, resume=True, beam_size=1, table="back_translation"):
        monkeypatch.setattr(translations, "load_engine", lambda _: engine)
        corpus, text, examples = prepare(lines, table=table)
        cache = Translations(saved_model, beam_size, workdir)
        return pairs.PairWriter(corpus, text, cache, examples).write_all(resume), examples

    return write


def synthetic_pairs(examples):
    parts = [part for part in records.parts(examples, "train") if records.corpus_of(part)]
    return {records.corpus_of(part) for part in parts}, list(records.read_pairs(parts))


def test_bad_translations_are_dropped_and_listed_with_their_lines(write, tmp_path):
    known = {
        "Ein Hund.": "A dog.",
        "Nichts.": "",
        "Guten Tag.": "Guten Tag.",
        "Eine sehr alte Frau geht heim.": "A very very very very old woman.",
        "<b>Fett</b> gedruckt": "<b>Bold type",
        "Es kostet 12 Euro.": "It costs 21 euros.",
        "Zufall": "Dog val 7.",
        "Ja.": "Yes, and that is all there is to say about this matter today.",
    }
    counts, examples = write(["Hund val 1", *known], Lexicon(known))
    assert synthetic_pairs(examples) == ({"back_translation"}, [("A dog.", "Ein Hund.")])

    join_rejects(pairs.folders_with_rejects(examples), tmp_path / "rejects.csv")
    with (tmp_path / "rejects.csv").open(encoding="utf-8-sig") as file:
        listed = [(int(row["line"]), row["reason"]) for row in csv.DictReader(file)]
    faults = "empty", "copied", "looping", "broken_markup", "changed_numbers"
    assert listed == [(1, "overlap"), *enumerate((*faults, "overlap", "length_ratio"), start=3)]
    assert (counts["train"], counts["overlap"], counts.total()) == (1, 2, 9)


def test_a_teacher_that_writes_another_language_is_refused_by_its_first_shard(write, monkeypatch):
    monkeypatch.setattr(monolingual, "SHARD_SENTENCES", 4)
    french = "Les enfants jouent avec leur chien dans le jardin de la maison depuis ce matin."
    lines = [
        f"The children have played with their {'old ' * n}dog since morning." for n in range(9)
    ]
    teacher = Lexicon(dict.fromkeys(lines, french))
    with pytest.raises(InputError, match=r"\[distillation\] must write de, .* mostly in French"):
        write(lines, teacher, table="distillation")
    assert len(teacher.asked) == 4


def test_distilled_pairs_have_the_teachers_words_as_their_target(write):
    known = {"A cat.": "Eine Katze."} | {f"dog train {n}": f"Köter {n}" for n in range(12)}
    _, examples = write(["A cat."], Lexicon(known), table="distillation")
    assert synthetic_pairs(examples) == ({"distillation"}, list(known.items()))


def test_a_killed_translation_goes_on_from_its_last_shard(write):
    known = {f"Satz {n}": f"Sentence {n}" for n in range(6)}
    with pytest.raises(KeyError):
        write(known, Lexicon(dict(list(known.items())[:3])))

    _, examples = write(known, rest := Lexicon(known))
    assert rest.asked == list(known)[2:]
    assert synthetic_pairs(examples)[1] == [(english, german) for german, english in known.items()]


@pytest.mark.parametrize(
    ("change", "asked"), [({}, 0), ({"resume": False}, 1), ({"beam_size": 2}, 1)]
)
def test_what_makes_a_shard_be_translated_again(write, change, asked):
    write(["Eins"], Lexicon({"Eins": "One"}))
    write(["Eins"], again := Lexicon({"Eins": "One"}), **change)
    assert len(again.asked) == asked


def test_a_damaged_shard_is_named(write, workdir):
    write(["Eins"], Lexicon({"Eins": "One"}))
    (shard,) = workdir.translations.glob("*/*.json.gz")
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{shard} is damaged. Delete it"):
        write(["Eins"], Lexicon({}))


def test_a_model_that_gives_no_usable_pair_stops_the_run(write):
    with pytest.raises(InputError, match=r"no usable pair: 1 of 1 dropped \(1 copied\)"):
        write(["Eins"], Lexicon({"Eins": "Eins"}))


def test_progress_is_reported_from_the_finished_shards(write, monkeypatch, caplog):
    class WaitsForTheReport(Lexicon):
        def translate(self, texts, beam_size):
            for _ in range(1000 if self.asked else 0):
                time.sleep(0 if caplog.records else 0.01)
            return super().translate(texts, beam_size)

    monkeypatch.setattr(progress, "REPORT_SECONDS", 0.01)
    known = {f"Satz {n}": f"Sentence {n}" for n in range(4)}
    with caplog.at_level(logging.INFO, progress.__name__):
        write(known, WaitsForTheReport(known))
    assert str(caplog.records[0].progress).startswith("shard 1/2")


def test_the_real_engine_translates_and_leaves_only_the_shards(prepare, saved_model, workdir):
    _, text, _ = prepare(["Der Hund sieht die Katze.", "Die Frau hilft."])
    cache, (shard,) = Translations(saved_model, 1, workdir), text.shards()
    with cache.in_progress([shard], resume=True):
        cache.translate(shard)
        assert type(cache._engine).__name__ == "CTranslate2Engine"
    assert list(map(bool, cache.read(shard))) == [True, True]
    assert [path.suffix for path in workdir.translations.glob("*/*")] == [".gz"]


def test_the_reverse_model_gets_the_pairs_turned_round_and_no_test_split(prepare, tmp_path):
    _, _, examples = prepare(["Eins"], test_en=b"A test.\n", test_de=b"Ein Test.\n")
    pairs.write_reversed(examples, tmp_path / "turned")
    splits = (records.parts(tmp_path / "turned", name) for name in ("train", "validation", "test"))
    firsts = [next(records.read_pairs(parts)) for parts in splits if parts]
    assert firsts == [("Hund train 0", "dog train 0"), ("Hund val 0", "dog val 0")]

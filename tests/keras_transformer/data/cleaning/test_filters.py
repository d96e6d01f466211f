import itertools
import pickle
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from benchmarks.catalogues import one_line_messages
from benchmarks.noise import ALL_NOISE, CLEAN, CRAWL_NOISE, Labelled, add_noise
from keras_transformer.data.cleaning.corruption import Fault, corrupt
from keras_transformer.data.cleaning.filters import (
    FILTER_REASONS,
    Filters,
    near_duplicate_key,
    reason_to_drop_sentence,
)
from keras_transformer.data.cleaning.word_alignment import WordAlignmentModel
from keras_transformer.data.cleaning.words import split_words
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.errors import InputError

SHARED = Path(__file__).parents[5] / "shared/data"
GERMAN_CATALOGUES = Path("/usr/share/locale/de/LC_MESSAGES")
needs_corpora = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")

ENGLISH = "The children are playing with their dog in the garden."
GERMAN = "Die Kinder spielen mit ihrem großen Hund im Garten."
FRENCH = "Les enfants jouent avec leur chien dans le jardin de la maison."
USAGE = "git remote set-url --add --push"
JAPANESE = "子供たちは庭で犬と遊んでいます。"


def shares_dropped(corpus, target):
    pairs = [pair[:2] for pair in corpus]
    reasons = Filters.learn(pairs, "en", target, FILTER_REASONS).reasons(pairs)
    dropped = Counter(pair.kind for pair in itertools.compress(corpus, reasons))
    totals = Counter(pair.kind for pair in corpus)
    return {kind: dropped[kind] / total for kind, total in totals.items()}


@pytest.fixture(scope="module")
def pairs(corpus):
    return list(itertools.islice(corpus.train, 1000))


@pytest.fixture(scope="module")
def filters(pairs):
    return Filters.learn(pairs, "en", "de", FILTER_REASONS)


@needs_corpora
def test_captions_are_told_from_as_much_noise():
    english, german, french = (
        list(itertools.islice(read_lines(SHARED / f"multi30k/train.{code}.gz"), 3000))
        for code in ("en", "de", "fr")
    )
    pairs = list(zip(english, german, strict=True))
    shares = shares_dropped(add_noise(pairs, pairs, french, CRAWL_NOISE, seed=0), "de")
    assert shares.pop(CLEAN) < 0.02
    assert min(shares.values()) > 0.8
    assert shares["misaligned"] > 0.9


@needs_corpora
def test_two_thousand_japanese_pairs_are_enough_to_learn_from():
    english, japanese, chinese = (
        list(read_lines(SHARED / f"ntrex/newstest2019-{name}.txt"))
        for name in ("src.eng", "ref.jpn", "ref.zho-CN")
    )
    pairs = list(zip(english, japanese, strict=True))
    random.Random(0).shuffle(pairs)
    noisy = add_noise(pairs[400:], pairs[:400], chinese, ALL_NOISE[:-1], seed=0)
    shares = shares_dropped(noisy, "ja")
    assert shares.pop(CLEAN) < 0.03
    assert min(shares.values()) > 0.85


@pytest.mark.skipif(not (GERMAN_CATALOGUES / "git.mo").exists(), reason="no gettext catalogues")
def test_few_interface_strings_are_dropped():
    messages = sorted(dict(one_line_messages(GERMAN_CATALOGUES)).items())
    translated = [Labelled(*pair, CLEAN) for pair in messages[::3] if pair[0] != pair[1]]
    assert shares_dropped(translated, "de")[CLEAN] < 0.04


@pytest.mark.parametrize("fault", [Fault.FRAGMENTS, Fault.SHUFFLED_SOURCE, Fault.SHUFFLED_TARGET])
def test_a_pair_that_a_fault_cannot_change_is_no_bad_example(fault):
    sample = [("Open", "Öffnen"), (ENGLISH, GERMAN)]
    (copy,) = corrupt(sample, [0, 1], fault, random.Random(0))
    assert copy not in sample


def test_a_glossary_of_single_words_has_no_order_to_learn():
    terms = [(f"term{number}", f"Begriff{number}") for number in range(600)]
    assert not any(Filters.learn(terms, "en", "de", ["misaligned"]).reasons(terms))


def test_each_fault_gets_its_reason(filters, pairs):
    source, target = max(pairs, key=lambda pair: len(pair[0]))
    backwards = " ".join(reversed(target.split()))
    batch = [
        (source, target),
        (ENGLISH, GERMAN.encode().decode("cp1252")),
        (ENGLISH, FRENCH),
        (source, pairs[0][1]),
        (source, backwards),
    ]
    assert filters.reasons(batch) == [None, "mojibake", "language", "misaligned", "misaligned"]
    assert filters.warnings == ()


def test_a_score_depends_on_neither_the_batch_nor_the_process(filters, pairs):
    odd = [("", ""), ("\x00\ud800", "…"), ("word " * 20_000, "\U0010ffff"), ("7", "𠀀 ก")]
    batch = [*pairs[:30], *odd, *((one, two) for (one, _), (_, two) in itertools.pairwise(pairs))]
    together = filters.classifier.scores(batch)
    again = pickle.loads(pickle.dumps(Filters.learn(pairs, "en", "de", FILTER_REASONS)))
    assert np.isfinite(together).all()
    assert [again.classifier.scores([pair])[0] for pair in batch[:50]] == together[:50].tolist()
    assert again.reasons(batch[::-1]) == filters.reasons(batch)[::-1]
    assert filters.reasons([]) == []


def test_the_lexicon_prefers_each_words_own_translation(pairs):
    nouns = {"dog": "Hund", "horse": "Pferd", "child": "Kind", "Oslo": "Oslo"}  # Oslo is unseen.
    odds = WordAlignmentModel(pairs).log_odds(list(itertools.product(nouns, nouns.values())))
    assert odds.reshape(4, 4).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_sentences_paired_at_random_do_not_vouch_for_themselves():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(3000)]
    pairs = [tuple(" ".join(rng.choices(words, k=8)) for _ in range(2)) for _ in range(600)]
    with pytest.raises(InputError, match="could not be told from its sentences paired at random"):
        Filters.learn(pairs, "en", "de", ["misaligned"])


@pytest.mark.parametrize("count", [0, 499])
def test_too_small_a_corpus_cannot_be_filtered(pairs, count):
    with pytest.raises(InputError, match=f"takes 500 pairs to learn from, and there are {count}."):
        Filters.learn(pairs[:count], "en", "de", FILTER_REASONS)


def test_only_what_drop_names_is_learned(pairs):
    assert Filters.learn(pairs, "src", "tgt", ["copy"]) == Filters()
    assert Filters().reasons([("Ã¼ber", FRENCH)]) == [None]


def test_a_side_with_no_language_is_not_emptied(pairs):
    filters = Filters.learn(pairs, "src", "de", ["language"])
    assert not any(filters.reasons(pairs))
    assert "'src' is no language" in filters.warnings[0]


def test_a_quoted_title_is_no_other_language_but_a_copy_is():
    title = "The Intergovernmental Platform on Biodiversity and Ecosystem Services"
    batch = [
        (f"See the report of {title}", f"Siehe den Bericht der {title}"),
        (ENGLISH, f"{ENGLISH}!"),
    ]
    assert reason_to_drop_sentence(batch[0][1], "de", ["language"]) == "language"
    assert Filters.learn([], "en", "de", ["language"]).reasons(batch) == [None, "language"]


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ("Print document", "Imprimir documento", None),
        ("Print document", "Could not open the file for reading", "language"),
        (f"{USAGE} <name>", f"{USAGE} <nombre>", None),
        (f"<b>{ENGLISH}</b>", f"<strong>{ENGLISH}</strong>", "language"),
    ],
)
def test_an_interface_string_is_foreign_only_if_untranslated(source, target, reason):
    assert Filters.learn([], "en", "es", ["language"]).reasons([(source, target)]) == [reason]


@pytest.mark.parametrize(
    ("sentence", "language", "reason"),
    [
        (GERMAN, "de", None),
        (GERMAN, "deu", None),
        (GERMAN, "en_US", "language"),
        (GERMAN, "not a code", None),
        (f"{FRENCH}\x00\ufdd0", "de", "language"),
        (JAPANESE, "zh-Hans", "language"),
        ("孩子們正在花園裡和他們的狗玩耍。", "zh", None),
        ("הילדים משחקים עם הכלב שלהם בגינה.", "he", None),
        (ENGLISH, "he", "language"),
        ("Paris, 1999", "de", None),
        (f'<a href="https://example.org/the/news/of/the/world/today">{GERMAN}</a>', "de", None),
        (JAPANESE.encode().decode("latin-1"), "ja", "mojibake"),
        ("Die gro\ufffden Hunde", "de", "mojibake"),
        ("NÃO É AÇÃO", "pt", None),
        (f"\x84{GERMAN}\x93", "de", None),
    ],
)
def test_a_sentence_alone(sentence, language, reason):
    assert reason_to_drop_sentence(sentence, language, FILTER_REASONS) == reason
    assert reason_to_drop_sentence(sentence, language, ["copy"]) is None


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (("A big dog.", "Ein großer Hund."), ("3. “A BIG  DOG”", "3. „EIN GROSSER HUND“"), True),
        (("Page 1", "Ｓeite 1"), ("Page 2", "Seite 2"), True),
        (("already", "schon"), ("already", "schön"), False),
        (("of", "का"), ("of", "की"), False),
        (("1.5", "1,5"), ("2.5", "2,5"), False),
        (("a b", "c"), ("a", "b c"), False),
    ],
)
def test_near_duplicates(one, other, alike):
    assert (near_duplicate_key(*one) == near_duplicate_key(*other)) == alike


def test_words_are_split_by_script_and_stemmed_without_case_or_accent():
    words = split_words(["Président, 12", "", "presidents １２", "犬とボール", "किताबें पढ़ो"])
    assert words.counts.tolist() == [3, 0, 2, 3, 2]
    assert words.stems[[0, 2]].tolist() == words.stems[[3, 4]].tolist()
    assert len(set(words.stems.tolist())) == 8

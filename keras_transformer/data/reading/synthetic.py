"""A synthetic English-German corpus, generated from a small grammar.

Word-for-word substitution does not translate it. German articles and adjectives agree in gender
and case, the verb comes second in a main clause and last after "weil", and participles go to the
end.
"""

import random
from pathlib import Path
from typing import NamedTuple

from keras_transformer.storage.ownership import write_unless_present

SPLIT_SIZES = {"val": 200, "test": 200, "train": 12_000}
NOTICE = "Synthetic sentences, generated from a grammar. They are not real text.\n"

MASCULINE, FEMININE, NEUTER = range(3)
NOMINATIVE, ACCUSATIVE, DATIVE = range(3)

# Indexed by case, then by gender.
DEFINITE = (("der", "die", "das"), ("den", "die", "das"), ("dem", "der", "dem"))
INDEFINITE = (("ein", "eine", "ein"), ("einen", "eine", "ein"), ("einem", "einer", "einem"))
ENDING_AFTER_DEFINITE = (("e", "e", "e"), ("en", "e", "e"), ("en", "en", "en"))
ENDING_AFTER_INDEFINITE = (("er", "e", "es"), ("en", "e", "es"), ("en", "en", "en"))


class Noun(NamedTuple):
    english: str
    german: str
    gender: int


class Verb(NamedTuple):
    present: str
    participle: str
    german_present: str
    german_participle: str
    object_case: int = ACCUSATIVE


class Phrase(NamedTuple):
    english: str
    german: str


BEINGS = (
    Noun("dog", "Hund", MASCULINE),
    Noun("man", "Mann", MASCULINE),
    Noun("bird", "Vogel", MASCULINE),
    Noun("teacher", "Lehrer", MASCULINE),
    Noun("cat", "Katze", FEMININE),
    Noun("woman", "Frau", FEMININE),
    Noun("cow", "Kuh", FEMININE),
    Noun("mouse", "Maus", FEMININE),
    Noun("child", "Kind", NEUTER),
    Noun("girl", "Mädchen", NEUTER),
    Noun("horse", "Pferd", NEUTER),
    Noun("sheep", "Schaf", NEUTER),
)
ADJECTIVES = (
    Phrase("small", "klein"),
    Phrase("big", "groß"),
    Phrase("old", "alt"),
    Phrase("young", "jung"),
    Phrase("happy", "glücklich"),
    Phrase("hungry", "hungrig"),
)
VERBS = (
    Verb("sees", "seen", "sieht", "gesehen"),
    Verb("hears", "heard", "hört", "gehört"),
    Verb("finds", "found", "findet", "gefunden"),
    Verb("visits", "visited", "besucht", "besucht"),
    Verb("paints", "painted", "malt", "gemalt"),
    Verb("helps", "helped", "hilft", "geholfen", DATIVE),
    Verb("thanks", "thanked", "dankt", "gedankt", DATIVE),
)
PLACES = (
    Phrase("in the garden", "im Garten"),
    Phrase("in the city", "in der Stadt"),
    Phrase("on the beach", "am Strand"),
    Phrase("behind the house", "hinter dem Haus"),
)
TIMES = (Phrase("today", "heute"), Phrase("now", "jetzt"), Phrase("sometimes", "manchmal"))
REACTIONS = (Phrase("laughs", "lacht"), Phrase("sleeps", "schläft"), Phrase("waits", "wartet"))
NOTHING = Phrase("", "")


def write_synthetic_corpus(folder: Path) -> None:
    """Writes the same files every time. No sentence is in two splits."""
    rng = random.Random(2017)
    sentences: dict[Phrase, None] = {}
    while len(sentences) < sum(SPLIT_SIZES.values()):
        sentences[_sentence(rng)] = None
    unused = list(sentences)
    rng.shuffle(unused)  # Short sentences run out first, and each split should have its share.

    folder.mkdir(parents=True, exist_ok=True)
    for split, size in SPLIT_SIZES.items():
        chosen, unused = unused[:size], unused[size:]
        for language, lines in zip(("en", "de"), zip(*chosen, strict=True), strict=True):
            write_unless_present(folder / f"{split}.{language}", "\n".join([*lines, ""]).encode())
    write_unless_present(folder / "README.txt", NOTICE.encode())


def _sentence(rng: random.Random) -> Phrase:
    verb = rng.choice(VERBS)
    subject, patient = _noun_phrase(rng, NOMINATIVE), _noun_phrase(rng, verb.object_case)
    place = rng.choice(PLACES) if rng.random() < 0.4 else NOTHING
    if rng.random() < 0.35:
        english_verb, finite, participle = f"has {verb.participle}", "hat", verb.german_participle
    else:
        english_verb, finite, participle = verb.present, verb.german_present, ""
    english = f"{subject.english} {english_verb} {patient.english} {place.english}"
    rest = f"{patient.german} {place.german} {participle}"

    shape = rng.random()
    if shape < 0.25:
        time = rng.choice(TIMES)
        english = f"{time.english} {english}"
        german = f"{time.german} {finite} {subject.german} {rest}"
    elif shape < 0.45:
        onlooker, reaction = _noun_phrase(rng, NOMINATIVE), rng.choice(REACTIONS)
        english = f"{onlooker.english} {reaction.english} because {english}"
        german = f"{onlooker.german} {reaction.german}, weil {subject.german} {rest} {finite}"
    else:
        german = f"{subject.german} {finite} {rest}"
    return Phrase(_punctuate(english), _punctuate(german))


def _noun_phrase(rng: random.Random, case: int) -> Phrase:
    noun = rng.choice(BEINGS)
    definite = rng.random() < 0.5
    english, german = noun.english, noun.german
    if rng.random() < 0.4:
        adjective = rng.choice(ADJECTIVES)
        endings = ENDING_AFTER_DEFINITE if definite else ENDING_AFTER_INDEFINITE
        english = f"{adjective.english} {english}"
        german = f"{adjective.german}{endings[case][noun.gender]} {german}"
    article = "the" if definite else "an" if english[0] in "aeiou" else "a"
    articles = DEFINITE if definite else INDEFINITE
    return Phrase(f"{article} {english}", f"{articles[case][noun.gender]} {german}")


def _punctuate(words: str) -> str:
    words = " ".join(words.split())
    return f"{words[0].upper()}{words[1:]}."

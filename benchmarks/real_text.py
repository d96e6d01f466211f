"""How well spans, terms, numbers and capitals come through, and what each costs in BLEU."""

import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
from more_itertools import chunked
from sacrebleu import corpus_bleu

import keras_transformer as kt
from benchmarks import multi30k
from benchmarks.race import print_table
from keras_transformer.cli.screen import silenced
from keras_transformer.data.augmentation import Lexicon
from keras_transformer.data.corpus import Pair
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.evaluation.faults import has_term, lost_numbers
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.loading import find_saved_model

COLUMNS = "case", "kept, off", "kept, on", "BLEU, off", "BLEU, on"
SYNTHETIC_SPANS = {
    "URLs": "https://example.org/p/{}?q=Ab",
    "placeholders": "{{item{}}}",
    "long numbers": "4{}7,250",
}
GLOSSARY_TERMS = 200
PARAGRAPH_SENTENCES = 4
_UNPROTECTED = {"protect_spans": False}


class Side(NamedTuple):
    """One way to translate a case's sources."""

    decode: dict[str, Any] = {}  # noqa: RUF012 (changes to `[decode]`; nothing writes to it)
    glossary: dict[str, str] | None = None
    change: Callable[[str], str] = str


class Case(NamedTuple):
    name: str
    pairs: Sequence[Pair]
    off: Side
    on: Side
    expected: Sequence[Sequence[str]] = ()  # What each translation should have.
    has: Callable[[str, str], bool] = str.__contains__
    ignores_case: bool = False


@click.command()
@multi30k.data_option
@click.option("--model", required=True, type=Path, help="An English-German model.")
@click.option("--pairs", "files", nargs=2, help="English and German lines, in place of validation.")
@click.option("--every", default=1, help="Use every nth validation pair.")
@click.option("--only", default="", help="Run the cases whose names match this pattern.")
def main(
    data: str | None, model: Path, files: tuple[str, str] | None, every: int, only: str
) -> None:
    with silenced():
        exported = read_saved_model(find_saved_model(model))
        corpus = kt.load_corpus("multi30k", data)
    pairs = [*map(Pair, *map(read_lines, files))] if files else list(corpus.validation)

    @functools.cache
    def translator(changes: str) -> kt.Translator:
        decode = exported.decode.model_dump() | json.loads(changes)
        return kt.Translator(exported.model, exported.tokenizer, **decode)

    @functools.cache
    def translate(changes: str, glossary: str, sources: tuple[str, ...]) -> list[str]:
        return translator(changes).translate(sources, glossary=json.loads(glossary))

    def row(case: Case) -> list[str]:
        with silenced():
            outputs = [
                translate(
                    json.dumps(side.decode),
                    json.dumps(side.glossary),
                    tuple(side.change(source) for source, _ in case.pairs),
                )
                for side in (case.off, case.on)
            ]
        return [case.name, *_measure(case, outputs)]

    cases = (case for case in _cases(corpus.train, pairs[::every]) if re.search(only, case.name))
    print_table(str(model), COLUMNS, map(row, cases))


def _cases(training: Iterable[Pair], pairs: Sequence[Pair]) -> Iterator[Case]:
    lexicon = Lexicon(training)
    for name, template in SYNTHETIC_SPANS.items():
        changed, spans = zip(*_with_span(pairs, lexicon, template), strict=True)
        yield Case(name, changed, Side(_UNPROTECTED), Side(), spans)
    changed, spans = zip(*_with_span(pairs, lexicon, "7{}"), strict=True)
    yield Case("short numbers", changed, Side(_UNPROTECTED), Side(), spans, _has_number)

    glossary = _glossary(training, lexicon)
    terms = [[glossary[w] for w in re.findall(r"\w+", s) if w in glossary] for s, _ in pairs]
    with_terms = Side(glossary=glossary)
    yield Case(f"a glossary of {len(glossary)} nouns", pairs, Side(), with_terms, terms, has_term)

    yield Case("upper case", pairs, Side(), Side(change=str.upper), ignores_case=True)
    yield Case("Title Case", pairs, Side(), Side(change=_title_case), ignores_case=True)

    unsplit = {"split_sentences": False, "max_sentence_tokens": 256}
    ended = [pair for pair in pairs if pair.source.endswith(".")]
    joined = [
        Pair(*map(" ".join, zip(*some, strict=True)))
        for some in chunked(ended, PARAGRAPH_SENTENCES)
    ]
    yield Case(f"paragraphs of {PARAGRAPH_SENTENCES}", joined, Side(unsplit), Side())
    yield Case("plain sentences", pairs, Side(unsplit | _UNPROTECTED), Side())


def _nouns(pair: Pair, lexicon: Lexicon) -> list[tuple[re.Match[str], re.Match[str]]]:
    """German capitalizes them."""
    aligned = lexicon.align(*pair)
    return [(en, de) for en, de in aligned if en[0].islower() and de[0].istitle() and de.start()]


def _with_span(
    pairs: Sequence[Pair], lexicon: Lexicon, template: str
) -> Iterator[tuple[Pair, list[str]]]:
    """In place of the last noun."""
    for number, pair in enumerate(pairs):
        if nouns := _nouns(pair, lexicon):
            span = template.format(number)
            sides = (
                word.string[: word.start()] + span + word.string[word.end() :] for word in nouns[-1]
            )
            yield Pair(*sides), [span]


def _glossary(training: Iterable[Pair], lexicon: Lexicon) -> dict[str, str]:
    """Nouns with their usual translation, leaving out the commonest, as a real glossary would."""
    counts = Counter((en[0], de[0]) for pair in training for en, de in _nouns(pair, lexicon))
    return dict(terms for terms, _ in counts.most_common()[50 : 50 + GLOSSARY_TERMS])


def _has_number(translation: str, number: str) -> bool:
    return not lost_numbers(number, translation)


def _title_case(text: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in text.split(" "))


def _measure(case: Case, outputs: Sequence[Sequence[str]]) -> list[str]:
    references = [[pair.target for pair in case.pairs]]
    if case.ignores_case:  # Folded, since the upper case of ß is SS.
        outputs, references = (
            [[text.casefold() for text in each] for each in texts]
            for texts in (outputs, references)
        )
    bleu = [f"{corpus_bleu(each, references).score:.2f}" for each in outputs]
    if not (count := sum(map(len, case.expected))):
        return ["", "", *bleu]
    kept = (
        sum(
            case.has(row, span)
            for row, own in zip(each, case.expected, strict=True)
            for span in own
        )
        for each in outputs
    )
    return [*(f"{each / count:.1%}" for each in kept), *bleu]


if __name__ == "__main__":
    main()

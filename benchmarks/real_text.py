"""How often spans and glossary terms come through, and what that and splitting cost in BLEU."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import tensorflow as tf
from more_itertools import chunked
from rich.console import Console
from rich.table import Table

import keras_transformer as kt
from benchmarks import multi30k
from keras_transformer.data.augmentation import Lexicon
from keras_transformer.data.corpus import Corpus, Pair
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.translation_metrics import Bleu
from keras_transformer.export.saved_model import ExportedModel, read_saved_model
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.inference.sentence_decoder import SentenceDecoder
from keras_transformer.screen import silenced
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.text.paragraphs import ParagraphSegmenter
from keras_transformer.text.segments import TokenLimits
from keras_transformer.text.tokenizer import PLACEHOLDERS

SYNTHETIC_SPANS = {
    "URLs": "https://example.org/p/{}?q=Ab",
    "e-mail addresses": "first.last{}@example.org",
    "long numbers": "4{}7,250",
}
GLOSSARY_TERMS = 200
PARAGRAPH_SENTENCES = 4
# Independent of the patterns in the graph.
_REAL_SPAN = re.compile(r"\d(?:[,.]?\d){4,}|[\w.]+@[\w.]+\w|(?:https?://|www\.)\S+\w|\w+\.com\b")


class Case(NamedTuple):
    name: str
    pairs: list[Pair]
    expected: list[list[str]]  # What each translation should contain.
    off: dict[str, Any]  # Changes to `[decode]` without the feature, and with it.
    on: dict[str, Any]


@click.command()
@multi30k.data_option
@click.option("--model", required=True, type=Path, help="A trained English-German model.")
@click.option("--news", required=True, type=Path, help="The folder of NTREX's files.")
def main(data: str | None, model: Path, news: Path) -> None:
    table = Table(
        "", "rows", "spans", "kept, off", "kept, on", "by the model", "BLEU, off", "BLEU, on"
    )
    with silenced():
        restored = read_saved_model(find_saved_model(model))
        for case in _cases(kt.load_corpus("multi30k", data), news):
            table.add_row(case.name, *_measure(restored, case))
    Console(width=140).print(table)


def _cases(corpus: Corpus, news: Path) -> Iterator[Case]:
    pairs, lexicon = list(corpus.validation), Lexicon(corpus.train)
    unprotected = {"protect_spans": False}
    for name, template in SYNTHETIC_SPANS.items():
        changed, spans = zip(*_with_span(pairs, lexicon, template), strict=True)
        yield Case(f"{name}, in place of a noun", list(changed), list(spans), unprotected, {})

    text = map(
        Pair, *(read_lines(news / f"newstest2019-{side}.txt") for side in ("src.eng", "ref.deu"))
    )
    real = [pair for pair in text if _REAL_SPAN.search(pair.source)]
    yield Case(
        "real spans in news", real, [_REAL_SPAN.findall(s) for s, _ in real], unprotected, {}
    )

    glossary = _glossary(corpus.train, lexicon)
    terms = [[glossary[w] for w in re.findall(r"\w+", s) if w in glossary] for s, _ in pairs]
    yield Case(f"a glossary of {len(glossary)} nouns", pairs, terms, {}, {"glossary": glossary})

    unsplit = {"split_sentences": False, "max_sentence_tokens": 256}
    ended = [pair for pair in pairs if pair.source.endswith(".")]
    joined = [
        Pair(*map(" ".join, zip(*some, strict=True)))
        for some in chunked(ended, PARAGRAPH_SENTENCES)
    ]
    yield Case(f"paragraphs of {PARAGRAPH_SENTENCES}", joined, [], unsplit, {})
    yield Case("validation as it is", pairs, [], unsplit | unprotected, {})


def _nouns(pair: Pair, lexicon: Lexicon) -> list[tuple[re.Match[str], re.Match[str]]]:
    """German capitalizes them."""
    aligned = lexicon.align(*pair)
    return [(en, de) for en, de in aligned if en[0].islower() and de[0].istitle() and de.start()]


def _with_span(
    pairs: Sequence[Pair], lexicon: Lexicon, template: str
) -> Iterator[tuple[Pair, list[str]]]:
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


def _measure(restored: ExportedModel, case: Case) -> list[str]:
    sources, references = zip(*case.pairs, strict=True)
    outputs = [
        kt.Translator(
            restored.model, restored.tokenizer, **restored.decode.model_dump() | changes
        ).translate(sources)
        for changes in (case.off, case.on)
    ]
    bleu = [f"{Bleu().score(each, EvaluationSet(sources, [references])):.2f}" for each in outputs]
    if not (spans := sum(map(len, case.expected))):
        return [f"{len(sources):,}", *[""] * 4, *bleu]
    kept = [
        sum(span in row for row, wanted in zip(each, case.expected, strict=True) for span in wanted)
        for each in outputs
    ]
    shares = [count / spans for count in kept] + [_placed_by_model(restored, case)]
    return [f"{len(sources):,}", f"{spans:,}", *(f"{share:.1%}" for share in shares), *bleu]


def _placed_by_model(restored: ExportedModel, case: Case) -> float:
    """The share of placeholders that the model writes. The graph appends the others."""
    settings = restored.decode.model_copy(update=case.on)
    limit = TokenLimits(restored.model.config, settings).input
    text = tf.constant([pair.source for pair in case.pairs])
    sentences = ParagraphSegmenter(restored.tokenizer, settings, limit).split(text).sentences
    ones = tf.ones_like(sentences, tf.int32)
    decoder = SentenceDecoder(restored.model, restored.tokenizer, settings, DEFAULT_TASK)
    outputs = decoder.search(sentences, ones * settings.beam_size, ones)[0][:, 0]
    placed = [
        mark in output
        for sentence, output in zip(sentences.numpy(), outputs.numpy(), strict=True)
        for mark in PLACEHOLDERS.encode()
        if mark in sentence
    ]
    return sum(placed) / len(placed)


if __name__ == "__main__":
    main()

"""What protection costs on plain text, and how well the warning `omission` finds a lost clause."""

import random
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import tensorflow as tf
from sacrebleu import corpus_bleu, corpus_chrf

from benchmarks.race import print_table
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.data.reading.lines import read_lines
from keras_transformer.inference.pair_scorer import MAX_PAIR_TOKENS, PairScorer
from keras_transformer.inference.signature import Translation
from keras_transformer.text.omissions import OmissionFinder
from keras_transformer.text.row_warnings import OMISSION
from keras_transformer.text.string_ops import STRINGS_SPEC
from keras_transformer.translator import Translator

MIN_CLAUSE_WORDS = 5


@click.command()
@click.option("--model", default="hf://google-t5/t5-small", help="It must read English.")
@click.option("--target", default="de", help="The target language's code.")
@click.option("--source", required=True, type=Path, help="English sentences, one a line.")
@click.option("--reference", required=True, type=Path, help="Their translations.")
@click.option("--sentences", default=300, help="How many are drawn at random.")
def main(model: str, target: str, source: Path, reference: Path, sentences: int) -> None:
    pairs = list(zip(read_lines(source), read_lines(reference), strict=True))
    sources, references = zip(*random.Random(0).sample(pairs, sentences), strict=True)
    table = []
    for protects in (False, True):
        translator = Translator.from_preset(
            model, source="en", target=target, protect_spans=protects
        )
        translator.engine.translate(sources[:1])  # The first call builds the graph.
        start = time.process_time()
        rows = translator.engine.translate(sources)
        seconds, texts = time.process_time() - start, [row.text for row in rows]
        scores = (f"{each(texts, [references]).score:.2f}" for each in (corpus_bleu, corpus_chrf))
        table.append(("on" if protects else "off", *scores, f"{seconds:.1f}"))
    title = f"{model}, {sentences:,} sentences of {source.name}"
    print_table(title, ("protection", "BLEU", "chrF", "processor seconds"), table)
    print_table(title, ("outputs", "flagged"), _omissions(translator, sources, rows))


def _omissions(
    translator: Translator, sources: Sequence[str], rows: Sequence[Translation]
) -> Iterator[tuple[str, str]]:
    """An output counts as whole as the model wrote it, though some of those lack a clause too."""
    yield "whole", _share([OMISSION in row.warnings for row in rows])
    generator = random.Random(0)
    cut = [
        (source, shorter)
        for source, row in zip(sources, rows, strict=True)
        if (shorter := _without_a_clause(row.text, generator))
    ]
    scorer = PairScorer(translator.model, translator.tokenizer, DecodeSettings())
    finder = OmissionFinder(translator.tokenizer, MAX_PAIR_TOKENS, scorer.attend)
    find = tf.function(finder.__call__, input_signature=[STRINGS_SPEC] * 2, autograph=False)
    yield "with a clause cut", _share(find(*map(list, zip(*cut, strict=True))).numpy().tolist())


def _without_a_clause(text: str, generator: random.Random) -> str | None:
    clauses = re.split(r"(?<=[,;:]) ", text)
    long = [n for n, clause in enumerate(clauses) if len(clause.split()) >= MIN_CLAUSE_WORDS]
    if len(clauses) < 2 or not long:
        return None
    del clauses[generator.choice(long)]
    return re.sub("[,;:]$", ".", " ".join(clauses))


def _share(flags: Sequence[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.1%})"


if __name__ == "__main__":
    main()

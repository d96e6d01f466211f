"""How well inline tags are placed, on the EU documents of Hanneman and Dinu (2020)."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import click
from sacrebleu import corpus_bleu

from benchmarks.race import print_table
from keras_transformer.cli.options import load_quietly
from keras_transformer.data.reading.lines import read_lines

COLUMNS = "set", "well-formed", "tags around their term", "BLEU", "BLEU from untagged sources"
_TAG = re.compile(r"<[^<>]+>")
_PAIR = re.compile(r'<g id="(\d+)">([^<]*)</g>')


@click.command()
@click.option("--model", required=True, type=Path, help="An English-German model.")
@click.option("--data", required=True, type=Path, help="The folder of dev-glossary.en and so on.")
@click.option("--set", "names", multiple=True, default=["dev-glossary", "dev-eurlex"])
def main(model: Path, data: Path, names: Sequence[str]) -> None:
    engine = load_quietly(model)
    rows = []
    for name in names:
        sources, references = (list(read_lines(data / f"{name}.{side}")) for side in ("en", "de"))
        tagged, plain = (
            [row.text for row in engine.translate(each)]
            for each in (sources, list(map(_stripped, sources)))
        )
        kept = sum(map(_keeps_markup, sources, tagged))
        hits = [*_placements(tagged, references)]
        scores = [
            corpus_bleu(list(map(_stripped, each)), [list(map(_stripped, references))]).score
            for each in (tagged, plain)
        ]
        counts = f"{kept:,} of {len(sources):,}", f"{sum(hits):,} of {len(hits):,}"
        rows.append((name, *counts, *(f"{score:.2f}" for score in scores)))
    print_table(str(model), COLUMNS, rows)


def _stripped(text: str) -> str:
    return " ".join(_TAG.sub("", text).split())


def _keeps_markup(source: str, output: str) -> bool:
    try:
        ElementTree.fromstring(f"<row>{output}</row>")
    except ElementTree.ParseError:
        return False
    return Counter(_TAG.findall(source)) == Counter(_TAG.findall(output))


def _placements(outputs: Sequence[str], references: Sequence[str]) -> Iterator[bool]:
    """Where an output has a term of its reference: whether the pair has its words, and no more."""
    for output, reference in zip(outputs, references, strict=True):
        ours = dict(_PAIR.findall(output))
        for number, term in _PAIR.findall(reference):
            if any(map(str.isalpha, term)) and term.strip() in _stripped(output):
                whole_words = rf"\w*{re.escape(term.strip())}\w*"
                yield bool(re.fullmatch(whole_words, ours.get(number, "").strip()))


if __name__ == "__main__":
    main()

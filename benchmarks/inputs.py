"""How often the checks on an input refuse real catalogues: as they are, and spoiled."""

import csv
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import click

from benchmarks.catalogues import one_line_messages
from benchmarks.race import print_table
from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.cleaning.language import known_language
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.errors import InputError

Pairs = list[tuple[str, str]]


@click.command()
@click.option("--locales", default="/usr/share/locale", type=Path, show_default=True)
def main(locales: Path) -> None:
    """For each language that has 500 messages, and that CLD2 knows."""
    refused: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for folder in sorted(locales.glob("*/LC_MESSAGES")):
        language, pairs = folder.parent.name, list(dict(one_line_messages(folder)).items())
        if len(pairs) >= 500 and known_language(language) not in (None, "en"):
            for kind, variant in _variants(pairs).items():
                refused[kind][language] = _refusal(variant, language)
    rows = [(kind, len(each), sum(map(bool, each.values()))) for kind, each in refused.items()]
    print_table("Debian's catalogues", ("input", "languages", "refused"), rows)
    for kind, causes in refused.items():
        for language, cause in causes.items():
            if bool(cause) == kind.startswith("clean"):
                click.echo(f"{kind}, {language}: {cause or 'accepted'}")


def _variants(pairs: Pairs) -> dict[str, Pairs]:
    draw, (sources, targets) = random.Random(0), map(list, zip(*pairs, strict=True))
    short = [pair for pair in pairs if len(pair[0].split()) <= 2]
    one_lost = targets[:100] + targets[101:]
    return {
        "clean": pairs,
        "clean, 100 pairs": draw.sample(pairs, 100),
        "clean, up to two words": short,
        "swapped, 100 pairs": [pair[::-1] for pair in draw.sample(pairs, 100)],
        "swapped, up to two words": [pair[::-1] for pair in short],
        "a line lost": list(zip(sources, one_lost, strict=False)),
        "shuffled": list(zip(sources, draw.sample(targets, len(targets)), strict=True)),
    }


def _refusal(pairs: Pairs, language: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".csv", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *pairs])
        file.flush()
        text = Input("train", (file.name,), DataSettings(dir=file.name, target=language))
        try:
            check_input(text, "translation", CleanSettings().drop)
        except InputError as error:
            return str(error).replace(file.name, "it")
    return ""


if __name__ == "__main__":
    main()

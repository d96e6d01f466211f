"""How much noise of each kind the filters drop, and how many clean pairs go with it."""

import csv
import gzip
import json
import pickle
import random
import re
import resource
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click
import numpy as np
from more_itertools import chunked

from benchmarks.catalogues import one_line_messages
from benchmarks.noise import ALL_NOISE, CLEAN, CRAWL_NOISE, Labelled, add_noise, offset_targets
from benchmarks.race import PEER_PYTHON, ROOT, describe_machine
from keras_transformer.config.settings import CleanSettings, DataSettings, Reason
from keras_transformer.data.cleaning.classifier import PairClassifier
from keras_transformer.data.cleaning.filters import (
    FILTER_REASONS,
    SAMPLE_PAIRS,
    Filters,
    near_duplicate_key,
)
from keras_transformer.data.cleaning.line_offsets import LineAlignment
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import CorpusFiles, find_corpus

Pairs = list[tuple[str, str]]

NOISY_SHARE = 0.2
SCORED_PAIRS = 500
INTERFACE_STRINGS = 5000
INTERFACE_LANGUAGES = "de", "fr", "it", "ja", "ko", "ru", "sv"  # None was used for tuning.
OFFSET_LINES = 50
_NTREX = {"en": "src.eng", "de": "ref.deu", "ja": "ref.jpn", "ko": "ref.kor", "zh": "ref.zho-CN"}
_DEFAULT = CleanSettings()
_FILTERED = CleanSettings(drop=list(get_args(Reason)))
_DATA = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A folder with multi30k/, news/ and ntrex/.",
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_DATA
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
def kinds(data: Path, seeds: int) -> None:
    """Clean news and English-Japanese with a fifth made noisy, and count what is dropped."""
    japanese = list(zip(_ntrex(data, "en"), _ntrex(data, "ja"), strict=True))
    others = [line for code in ("de", "ko", "zh") for line in _ntrex(data, code)]
    for target, pairs, foreign in (("de", _news(data), _french(data)), ("ja", japanese, others)):
        corpora = [_with_noise(pairs, foreign, seed) for seed in range(seeds)]
        _show_dropped(f"en-{target}, {len(pairs):,} pairs, {seeds} seeds", corpora, target)
        offset = offset_targets(pairs, OFFSET_LINES)
        _show_dropped("The same, with a tenth off by a line", [offset], target)


@main.command()
@click.option("--locales", default="/usr/share/locale", type=Path, show_default=True)
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
def interface_strings(locales: Path, seeds: int) -> None:
    """Count the messages of Debian's gettext catalogues that the filters drop."""
    click.echo(f"{INTERFACE_STRINGS:,} messages, {seeds} seeds; {describe_machine()}\n")
    click.echo(f"| | {' | '.join(FILTER_REASONS)} | together | worst seed |\n|{'---|' * 6}")
    for language in INTERFACE_LANGUAGES:
        counts = []
        for seed in range(seeds):
            pairs = _interface_strings(locales, language, seed)
            dropped = _dropped([[Labelled(*pair, CLEAN) for pair in pairs]], language, _FILTERED)
            counts.append([dropped[CLEAN][reason] for reason in FILTER_REASONS])
        shares = np.array(counts) / INTERFACE_STRINGS  # (seeds, reasons)
        together = shares.sum(axis=1)
        cells = (
            f"{share:.1%}" for share in (*shares.mean(axis=0), together.mean(), together.max())
        )
        click.echo(f"| {language} | {' | '.join(cells)} |")


@main.command()
@click.option("--locales", default="/usr/share/locale", type=Path, show_default=True)
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
def noisy_interface_strings(locales: Path, seeds: int) -> None:
    """Make a fifth of the German messages noisy, and count what is dropped."""
    pairs = _interface_strings(locales, "de")
    french = [target for _, target in _interface_strings(locales, "fr")]
    corpora = [_with_noise(pairs, french, seed) for seed in range(seeds)]
    _show_dropped(f"en-de, {len(pairs):,} messages, {seeds} seeds", corpora, "de")


@main.command()
@_DATA
def line_offsets(data: Path) -> None:
    """Lose a line of one file, add one 50 lines on, and see which line `check` names."""
    pairs, rng = _news(data), random.Random(0)
    errors: Counter[int | None] = Counter()
    for _ in range(50):
        sides = [list(side) for side in zip(*pairs, strict=True)]
        side, lost = rng.choice(sides), rng.randrange(len(pairs) - OFFSET_LINES)
        del side[lost]
        side.insert(lost + OFFSET_LINES, rng.choice(side))
        with tempfile.TemporaryDirectory() as scratch:
            files = _write(list(zip(*sides, strict=True)), "de", Path(scratch))
            (text,) = (text for text in files.inputs if text.split == "train")
            named = re.search(r"at line ([\d,]+),", LineAlignment.of(text).describe_first_offset())
        errors[abs(int(named[1].replace(",", "")) - lost - 1) if named else None] += 1
    for error, count in errors.most_common():
        click.echo(f"{count} {'not found' if error is None else f'off by {error} lines'}")


@main.command()
@_DATA
def scorers(data: Path) -> None:
    """Compare the classifier with a sentence encoder and a translation model. See `make peers`."""
    if not Path(PEER_PYTHON).exists():
        raise click.ClickException("Run `make peers` first.")
    news, rng = _news(data), random.Random(0)
    chosen = rng.sample(range(len(news)), SCORED_PAIRS)
    targets = {
        CLEAN: [news[number][1] for number in chosen],
        "any other line": [rng.choice(news)[1] for _ in chosen],
        "the line before": [news[number - 1][1] for number in chosen],
        "shuffled words": [
            " ".join(sorted(news[number][1].split(), key=lambda _: rng.random()))
            for number in chosen
        ],
    }
    sources = [news[number][0] for number in chosen]
    pairs = [pair for side in targets.values() for pair in zip(sources, side, strict=True)]
    noisy = Filters.learn(
        [pair[:2] for pair in _with_noise(news, _french(data), 0)], "en", "de", FILTER_REASONS
    )
    assert isinstance(noisy.classifier, PairClassifier)
    began = time.process_time()
    results = {"classifier": (noisy.classifier.scores(pairs), time.process_time() - began)}
    for name in ("encoder", "translator"):
        command = [PEER_PYTHON, "-m", "benchmarks.contenders.pair_scorers", name]
        output = subprocess.check_output(command, input=json.dumps(pairs).encode(), cwd=ROOT)
        results[name] = json.loads(output)
    click.echo(f"Dropped where 3% of the clean pairs are; {describe_machine()}\n")
    click.echo(f"| | {' | '.join(list(targets)[1:])} | pairs a CPU second |\n|{'---|' * 5}")
    for name, (scores, seconds) in results.items():
        clean, *faulty = np.reshape(scores, (len(targets), -1))
        shares = [f"{np.mean(each < np.quantile(clean, 0.03)):.1%}" for each in faulty]
        click.echo(f"| {name} | {' | '.join(shares)} | {len(pairs) / seconds:,.0f} |")


@main.command()
@_DATA
def speed(data: Path) -> None:
    """Learn each filter from a full sample, and judge news with it."""
    news = _news(data)
    # There is too little news for a full sample, so halves of sentences are joined anew.
    rng = random.Random(0)
    sample = [_join_halves(*rng.sample(news, 2)) for _ in range(SAMPLE_PAIRS)]
    click.echo(f"CPU time; {describe_machine()}\n")
    click.echo("| | seconds to learn | MB learned | pairs a second |\n|---|---|---|---|")
    for drop in (*([reason] for reason in FILTER_REASONS), FILTER_REASONS):
        began = time.process_time()
        filters = Filters.learn(sample, "en", "de", drop)
        learned = time.process_time()
        for batch in chunked(news * 3, 5000):
            filters.reasons(batch)
        rate = 3 * len(news) / (time.process_time() - learned)
        size = len(pickle.dumps(filters)) / 1e6
        click.echo(f"| {', '.join(drop)} | {learned - began:.0f} | {size:.0f} | {rate:,.0f} |")
    began = time.process_time()
    for pair in sample:
        near_duplicate_key(*pair)
    click.echo(f"| near_duplicate | | | {len(sample) / (time.process_time() - began):,.0f} |")
    click.echo(f"\nPeak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")


@main.command()
@_DATA
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), required=True)
def noisy_multi30k(data: Path, output: Path) -> None:
    """Write Multi30k with as many noisy training pairs as clean ones."""
    english, german, french = (
        _read(data / f"multi30k/train.{code}.gz") for code in ("en", "de", "fr")
    )
    pairs = list(zip(english, german, strict=True))
    corpus = add_noise(pairs, pairs, french, CRAWL_NOISE, seed=0)
    output.mkdir(parents=True, exist_ok=True)
    names = ("train.en.gz", "train.de.gz", "kinds.gz")
    for name, lines in zip(names, zip(*corpus, strict=True), strict=True):
        text = "".join(f"{line}\n" for line in lines)
        (output / name).write_bytes(gzip.compress(text.encode(), mtime=0))
    for split in ("val", "test_2016_flickr"):
        for name in (f"{split}.en.gz", f"{split}.de.gz"):
            (output / name).write_bytes((data / "multi30k" / name).read_bytes())
    click.echo(f"{output} has {len(corpus):,} training pairs. kinds.gz names the kind of each.")


def _with_noise(pairs: Pairs, foreign: Sequence[str], seed: int) -> list[Labelled]:
    rng = random.Random(seed)
    noisy = set(rng.sample(range(len(pairs)), round(NOISY_SHARE * len(pairs))))
    clean = [pair for number, pair in enumerate(pairs) if number not in noisy]
    return add_noise(clean, [pairs[number] for number in sorted(noisy)], foreign, ALL_NOISE, seed)


def _show_dropped(title: str, corpora: Sequence[Sequence[Labelled]], target: str) -> None:
    totals = Counter(pair.kind for corpus in corpora for pair in corpus)
    before, after = (_dropped(corpora, target, settings) for settings in (_DEFAULT, _FILTERED))
    click.echo(f"\n{title}\n\n| kind | pairs | by default | with the filters | as |\n|{'---|' * 5}")
    for kind, total in sorted(totals.items()):
        shares = " | ".join(f"{each[kind].total() / total:.1%}" for each in (before, after))
        reasons = ", ".join(f"{count} {reason}" for reason, count in after[kind].most_common())
        click.echo(f"| {kind} | {total:,} | {shares} | {reasons} |")


def _dropped(
    corpora: Sequence[Sequence[Labelled]], target: str, settings: CleanSettings
) -> dict[str, Counter[str]]:
    """For each kind of pair, how many the product drops for each reason."""
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as scratch:
            files = _write([pair[:2] for pair in corpus], target, Path(scratch))
            Corpus(files, settings).write_rejects(Path(scratch, "rejects.csv"))
            with Path(scratch, "rejects.csv").open(encoding="utf-8-sig", newline="") as file:
                for row in csv.DictReader(file):
                    reasons[corpus[int(row["line"]) - 1].kind][row["reason"]] += 1
    return reasons


def _write(pairs: Pairs, target: str, folder: Path) -> CorpusFiles:
    for code, lines in zip(("en", target), zip(*pairs, strict=True), strict=True):
        (folder / f"train.{code}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        (folder / f"val.{code}").write_text(f"So that no split is cut from train.{code}\n")
    return find_corpus(DataSettings(dir=str(folder), target=target), folder)


def _join_halves(one: tuple[str, str], other: tuple[str, str]) -> tuple[str, str]:
    source, target = (
        " ".join(first[: len(first) // 2] + second[len(second) // 2 :])
        for first, second in zip(map(str.split, one), map(str.split, other), strict=True)
    )
    return source, target


def _interface_strings(locales: Path, language: str, seed: int = 0) -> Pairs:
    folder = locales / language / "LC_MESSAGES"
    pairs = sorted(dict(one_line_messages(folder)).items())
    if len(pairs) < INTERFACE_STRINGS:
        raise click.ClickException(f"The catalogues in {folder} have only {len(pairs):,} messages.")
    return random.Random(seed).sample(pairs, INTERFACE_STRINGS)


def _news(data: Path) -> Pairs:
    english, german = (
        [line for year in range(2008, 2013) for line in _read(data / f"news/newstest{year}.{end}")]
        for end in ("en.gz", "de.gz")
    )
    return list(zip(english, german, strict=True))


def _french(data: Path) -> list[str]:
    return _read(data / "multi30k/train.fr.gz")


def _ntrex(data: Path, code: str) -> list[str]:
    return _read(data / f"ntrex/newstest2019-{_NTREX[code]}.txt")


def _read(path: Path) -> list[str]:
    if not path.exists():
        raise click.ClickException(f"{path} is missing.")
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.strip() for line in content.decode().removesuffix("\n").split("\n")]


if __name__ == "__main__":
    main()

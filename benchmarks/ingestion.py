"""From text files to token ids as the corpus grows, beside SentencePiece alone."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from benchmarks.generated_corpus import write_generated_corpus
from benchmarks.race import ROOT, SCRATCH, print_table
from keras_transformer.cli.screen import silenced
from keras_transformer.config.settings import VocabularySettings

COLUMNS = "work", "seconds", "peak MB"
SAMPLE_SECONDS = 0.2
TWO_WORKERS = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@click.command(help=__doc__)
@click.option("--pairs", "sizes", type=int, multiple=True, default=[450_000, 4_500_000])
@click.option("--set", "changes", metavar="KEY=VALUE", multiple=True, help="As for `run`.")
def main(sizes: tuple[int, ...], changes: tuple[str, ...]) -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for pairs in sizes:
        rows = [
            (name, f"{cost.seconds:,.0f}", f"{cost.megabytes:,.0f}")
            for name, cost in _measure_size(pairs, changes).items()
        ]
        print_table(f"{pairs:,} pairs, one run each", COLUMNS, rows)


def _measure_size(pairs: int, changes: tuple[str, ...]) -> dict[str, Cost]:
    with silenced():
        from keras_transformer.text.tokenizer import MAX_TRAINING_SENTENCES

    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        corpus, workdir, peer = (Path(scratch, name) for name in ("corpus", "workdir", "peer"))
        write_generated_corpus(corpus, pairs)
        size = sum(path.stat().st_size for path in corpus.iterdir())
        click.echo(f"{pairs:,} pairs in {size / 1e6:,.0f} MB")
        pieces = VocabularySettings().size
        own = f"vocabulary.size={pieces}", "data.source=src", "data.target=tgt"
        options = [f"--set={change}" for change in (*own, *changes)]
        stages = "--data", corpus, "--workdir", workdir, *options
        one = _measure("data_stages", *stages)
        shutil.rmtree(workdir)
        two = _measure(
            "data_stages", *stages, f"--set=pipeline.beam_options={json.dumps(TWO_WORKERS)}"
        )
        (tokens,) = workdir.glob("artifacts/Tokenize/tokens/*")
        return {
            "the pipeline": one,
            "the pipeline, two workers": two,
            "SentencePiece alone": _measure(
                "stock_sentencepiece", corpus, peer, pieces, MAX_TRAINING_SENTENCES
            ),
            "an epoch of batches": _measure("epoch_of_batches", tokens),
        }


def _measure(contender: str, *arguments: object) -> Cost:
    """Memory is the highest sum over the process and all that it starts."""
    command = [sys.executable, "-m", f"benchmarks.contenders.{contender}", *map(str, arguments)]
    began, peak = time.monotonic(), 0
    with subprocess.Popen(command, cwd=ROOT) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                root = psutil.Process(process.pid)
                family = [each.memory_info() for each in (root, *root.children(recursive=True))]
                peak = max(peak, sum(member.rss for member in family))
            time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        raise click.ClickException(f"{contender} failed.")
    cost = Cost(time.monotonic() - began, peak / 1e6)
    click.echo(f"{contender}: {cost.seconds:,.0f} s, {cost.megabytes:,.0f} MB")
    return cost


if __name__ == "__main__":
    main()

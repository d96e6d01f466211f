"""Ten weeks of corrections: how much editing a model needs with a memory, retraining, or both.

Each week brings 400 real messages, and their references stand for the corrections. One week's
file has lost a translation, which puts the rest out of step.
"""

import gzip
import json
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import sacrebleu
from matplotlib.figure import Figure

from benchmarks.catalogues import one_line_messages
from benchmarks.memory import open_memory, use_temporary_cache, write_pairs
from benchmarks.race import print_table
from keras_transformer.evaluation.editing import edit_rate
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import load_engine
from keras_transformer.memory.lookup import Memory
from keras_transformer.registry.versions import list_versions

Pairs = Sequence[tuple[str, str]]

WEEKS, MESSAGES, MISALIGNED_WEEK = 10, 400, 6
ARMS = "frozen model", "memory alone", "retraining alone", "both"
CONFIG = """\
extends = "finetune"
data.corpora.corrections.path = "corrections/{SPAN}/*.jsonl"
data.corpora.news = { path = "news/train.jsonl", weight = 0.5 }
gate.sets.news.path = "news/val.jsonl"
train = { incremental = true, max_steps = 80, checkpoint_steps = 80 }
"""


@click.command(help=__doc__)
@click.option("--news", type=Path, required=True, help="Has newstest2008.en.gz to 2014.de.gz.")
@click.option("--workdir", type=Path, default="runs/learning", show_default=True)
@click.option("--chart", type=Path, help="Draw it there, as SVG.")
def main(news: Path, workdir: Path, chart: Path | None) -> None:
    messages = sorted(dict(one_line_messages(Path("/usr/share/locale/de/LC_MESSAGES"))).items())
    drawn = random.Random(1).sample(messages, WEEKS * MESSAGES)
    weeks = [drawn[start::WEEKS] for start in range(WEEKS)]
    write_pairs(workdir / "news/train.jsonl", _news(news, range(2008, 2013), 5000))
    write_pairs(workdir / "news/val.jsonl", _news(news, [2013], 150))
    (workdir / "weekly.toml").write_text(CONFIG)
    runs = _run_weeks(weeks, workdir)

    use_temporary_cache()
    versions = list_versions(workdir / "work/serving/translator")
    frozen, rates = load_engine(versions[1]), []
    for week, pairs in enumerate(weeks, start=1):
        known = [each for n in range(1, week) if n != MISALIGNED_WEEK for each in weeks[n - 1]]
        memory = open_memory(workdir / "memory.jsonl", known, "de") if known else None
        served = load_engine(versions[runs[week - 1]["served"]])
        rates.append([*_edit_rates(frozen, memory, pairs), *_edit_rates(served, memory, pairs)])
        served.close()
    rows = [
        (week, *(f"{rate:.1f}" for rate in row), run["status"], f"{run['seconds']:.0f}")
        for week, (row, run) in enumerate(zip(rates, runs[1:], strict=True), start=1)
    ]
    print_table("TER", ("week", *ARMS, "its run's status", "seconds"), rows)

    sources, references = zip(*_news(news, [2014], 500), strict=True)
    for name, engine in (("frozen", frozen), ("last", load_engine(versions[max(versions)]))):
        outputs = [row.text for row in engine.translate(sources)]
        click.echo(
            f"newstest2014, {name}: {sacrebleu.corpus_bleu(outputs, [references]).score:.2f}"
        )
    if chart:
        _draw(rates, chart)


def _run_weeks(weeks: Sequence[Pairs], workdir: Path) -> list[dict[str, Any]]:
    """Run 0 releases the model as it is. A benchmark that was stopped goes on."""
    record = workdir / "runs.json"
    runs = json.loads(record.read_text()) if record.exists() else []
    for week in range(len(runs), WEEKS + 1):
        pairs = weeks[max(week, 1) - 1]
        if week == MISALIGNED_WEEK:
            sources, targets = zip(*pairs, strict=True)
            pairs = list(zip(sources, targets[:50] + targets[51:], strict=False))
        write_pairs(workdir / f"corrections/{max(week, 1)}/messages.jsonl", pairs)
        program = Path(sys.executable).with_name("keras-transformer")
        command = [str(program), "run", "--config=weekly.toml", "--workdir=work"]
        began = time.monotonic()
        ended = subprocess.run(command + ["--set=train.max_steps=0"] * (not week), cwd=workdir)
        served = max(list_versions(workdir / "work/serving/translator"))
        runs += [
            {"status": ended.returncode, "seconds": time.monotonic() - began, "served": served}
        ]
        record.write_text(json.dumps(runs))
    return list(runs)


def _edit_rates(engine: Engine, memory: Memory | None, pairs: Pairs) -> list[float]:
    """Without the memory, and with it. Only a message that has a match can differ."""
    sources, corrections = zip(*pairs, strict=True)
    alone = {text: row.text for text, row in zip(sources, engine.translate(sources), strict=True)}
    matched = [text for text in sources if memory and memory.find(text)]
    rows = engine.translate(matched, memory=memory)
    helped = alone | {text: row.text for text, row in zip(matched, rows, strict=True)}
    return [edit_rate(list(each.values()), corrections, "de") for each in (alone, helped)]


def _news(folder: Path, years: Sequence[int], count: int) -> Pairs:
    def lines(language: str) -> list[str]:
        files = (folder / f"newstest{year}.{language}.gz" for year in years)
        return [
            line.decode()
            for each in files
            for line in gzip.decompress(each.read_bytes()).splitlines()
        ]

    return random.Random(0).sample(list(zip(lines("en"), lines("de"), strict=True)), count)


def _draw(rates: Sequence[Sequence[float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes, weeks = figure.add_subplot(), range(1, WEEKS + 1)
    colours = "#7d8896", "#c9822b", "#3f9b6d", "#1f5fbf"
    for name, colour, curve in zip(ARMS, colours, zip(*rates, strict=True), strict=True):
        axes.plot(weeks, curve, marker="o", markersize=3.5, color=colour, label=name)
    axes.set(xlabel="week", ylabel="edits per 100 words (TER)", xticks=weeks, frame_on=False)
    axes.grid(color="#e3e7ec")
    figure.legend(loc="outside upper center", ncols=len(ARMS), frameon=False)
    figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()

"""A lookup among a million pairs, beside RapidFuzz's search of them all.

The pairs are synthetic: each joins the halves of two real messages. The queries are real.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

import click
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from benchmarks.memory import Pair, shuffled_messages, use_temporary_cache, write_pairs
from benchmarks.race import print_table
from keras_transformer.memory.lookup import MIN_SIMILARITY, Memory
from keras_transformer.memory.segment import Segment

SEARCHED = 100  # Of the queries, by the slow way too.


@click.command(help=__doc__)
@click.option("--pairs", "count", default=1_000_000, show_default=True)
def main(count: int) -> None:
    use_temporary_cache()
    messages, draw = shuffled_messages("de"), random.Random(0)
    queries, known = [source for source, _ in messages[:1000]], messages[1000:]
    pairs = known + [_joined(*draw.sample(known, 2)) for _ in range(count - len(known))]
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(path := Path(folder, "memory.jsonl"), pairs)
        began = time.perf_counter()
        memory = Memory(path, source="en", target="de")
        rows = [("building the index", f"{time.perf_counter() - began:.0f} s")]
        times, matches = [], []
        for query in queries:
            began = time.perf_counter()
            matches.append(memory.find(query))
            times.append(1000 * (time.perf_counter() - began))
        write_pairs(path, messages[:400], "a")
        began = time.perf_counter()
        memory.refresh()
        rows.append(("taking in 400 more in that file", f"{time.perf_counter() - began:.0f} s"))

    choices, began = [Segment(source).words for source, _ in pairs], time.perf_counter()
    nearest = [
        process.extractOne(Segment(each).words, choices, scorer=Levenshtein.normalized_similarity)
        for each in queries[:SEARCHED]
    ]
    searching = 1000 * (time.perf_counter() - began) / SEARCHED
    best = [min(int(100 * each[1]), 99) for each in nearest if each]
    found = [
        bool(m and m.similarity >= b)
        for m, b in zip(matches, best, strict=False)
        if b >= MIN_SIMILARITY
    ]
    slowest = statistics.quantiles(times, n=100)[-1]
    rows += [
        ("a lookup: median, 99th percentile", f"{statistics.median(times):.1f}, {slowest:.1f} ms"),
        ("a search of all pairs", f"{searching:.0f} ms"),
        ("lookups that found a match as near", f"{sum(found)} of {len(found)}"),
    ]
    print_table(f"{count:,} pairs", ("", "result"), rows)


def _joined(one: Pair, other: Pair) -> Pair:
    def side(first: list[str], second: list[str]) -> str:
        return " ".join(first[: (len(first) + 1) // 2] + second[len(second) // 2 :])

    return side(one[0].split(), other[0].split()), side(one[1].split(), other[1].split())


if __name__ == "__main__":
    main()

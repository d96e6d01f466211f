"""What a translation memory gains on Debian's messages, and whether a near match misleads."""

import itertools
import json
import os
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import sacrebleu
from rapidfuzz import fuzz, process

from benchmarks.catalogues import DOMAINS, one_line_messages
from benchmarks.race import print_table
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import find_model, load_engine
from keras_transformer.memory.lookup import Memory

Pair = tuple[str, str]

HELD_OUT = {"test": slice(1000), "validation": slice(1000, 1500)}
MORE_DOMAINS = "gettext-tools", "gnupg2", "make", "procps-ng", "shadow"
_NEGATIONS = {"not", "no", "never", "don't"}
_OPPOSITES = (
    "enable disable,enabled disabled,read write,reading writing,open close,opening closing,"
    "input output,first last,old new,add remove,added removed,show hide,left right,top bottom,"
    "minimum maximum,start end,before after,local remote,source destination,large small,"
    "many few,up down,next previous,ours theirs,horizontal vertical,width height,create delete,"
    "create remove,lock unlock,valid invalid,true false,ascending descending,long short"
)


class Contrast(NamedTuple):
    """Two real messages whose sources differ in one word."""

    kind: str
    wanted: Pair
    match: Pair

    def is_followed_by(self, output: str) -> bool:
        """By the words that only one of the two references has."""
        written, ours, theirs = map(_words, (output, self.wanted[1], self.match[1]))
        if self.kind == "a negation":
            return _is_negated(output) == _is_negated(self.wanted[1])
        right, wrong = len(written & ours - theirs), len(written & theirs - ours)
        return right > wrong or (not wrong and bool(theirs - ours))


@click.command(help=__doc__)
@click.option("--model", required=True)
@click.option("--target", default="de", show_default=True)
@click.option("--split", type=click.Choice(list(HELD_OUT)), default="test", show_default=True)
def main(model: str, target: str, split: str) -> None:
    use_temporary_cache()
    engine, pairs = load_engine(find_model(model)), shuffled_messages(target)
    known, (sources, references) = pairs[1500:], zip(*pairs[HELD_OUT[split]], strict=True)
    with tempfile.TemporaryDirectory() as folder:
        memory = open_memory(Path(folder, "memory.jsonl"), known, target)
        alone, helped = engine.translate(sources), engine.translate(sources, memory=memory)
        near = [s for s, r in zip(sources, helped, strict=True) if r.match and not r.match.approved]
        slowdowns = {rows: _slowdown(engine, near, memory, rows) for rows in (1, 128)}

    known_sources, both = [source for source, _ in known], list(zip(alone, helped, strict=True))
    nearest = (process.extractOne(each, known_sources, scorer=fuzz.ratio) for each in sources)
    outputs = {
        "the model alone": [row.text for row in alone],
        "the nearest match, copied": [known[found[2]][1] for found in nearest if found],
        "a match copied, or else the model": [
            (row.match.approved or row.match.target) if row.match else own.text for own, row in both
        ],
        "the model with the memory": [row.text for row in helped],
    }
    scorers = sacrebleu.corpus_bleu, sacrebleu.corpus_chrf
    rows = [
        (name, *(f"{score(texts, [references]).score:.2f}" for score in scorers))
        for name, texts in outputs.items()
    ]
    print_table(f"{len(sources):,} messages, {len(known):,} known", ("", "BLEU", "chrF"), rows)
    unmatched = [own.text == row.text for own, row in both if not row.match]
    click.echo(f"Near matches: {len(near)}. With none, {sum(unmatched)} of {len(unmatched)} equal.")
    for size, ratio in slowdowns.items():
        click.echo(f"In calls of {size}, a near match takes {ratio:.2f} times as long.")

    cases = list(contrasts(pairs))[split == "test" :: 2]
    print_table(
        "Outputs that follow the source",
        ("", "pairs", "alone", "guided"),
        followed(engine, cases, target),
    )


def use_temporary_cache() -> None:
    """So that no index outlasts the command."""
    folder = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
    os.environ["XDG_CACHE_HOME"] = folder


def shuffled_messages(target: str) -> list[Pair]:
    folder = Path("/usr/share/locale", target, "LC_MESSAGES")
    pairs = sorted(dict(one_line_messages(folder, (*DOMAINS, *MORE_DOMAINS))).items())
    return random.Random(0).sample(pairs, min(len(pairs), 14_500))


def open_memory(path: Path, pairs: Iterable[Pair], target: str) -> Memory:
    write_pairs(path, pairs)
    return Memory(path, source="en", target=target)


def write_pairs(path: Path, pairs: Iterable[Pair], mode: str = "w") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.writelines(f"{json.dumps({'source': one, 'target': other})}\n" for one, other in pairs)


def contrasts(pairs: Sequence[Pair]) -> Iterator[Contrast]:
    """Up to 80 of each kind."""
    by_rest: defaultdict[tuple[str, ...], list[tuple[str, Pair]]] = defaultdict(list)
    for pair in pairs:
        words = re.findall(r"[\w'%]+|\S", pair[0].replace("cannot", "can not"))
        for place in range(len(words) + 1) if len(words) > 2 else ():
            by_rest[(*words[:place], "\0", *words[place:])].append(("", pair))
            for word in words[place : place + 1]:
                by_rest[(*words[:place], "\0", *words[place + 1 :])].append((word, pair))
    found: defaultdict[str, dict[Pair, Contrast]] = defaultdict(dict)
    for alike in by_rest.values():
        for (word, wanted), (other, match) in itertools.permutations(alike[:30], 2):
            differences = _words(wanted[1]) ^ _words(match[1])
            if (kind := _kind(word, other, wanted[1], match[1])) and 0 < len(differences) <= 4:
                found[kind].setdefault(wanted, Contrast(kind, wanted, match))
    for each in found.values():
        yield from random.Random(0).sample(list(each.values()), min(len(each), 80))


def followed(engine: Engine, cases: Sequence[Contrast], target: str) -> list[tuple[object, ...]]:
    """Each has a memory of its own match alone."""
    by_kind = defaultdict(list)
    alone = engine.translate([case.wanted[0] for case in cases])
    with tempfile.TemporaryDirectory() as folder:
        for case, own in zip(cases, alone, strict=True):
            memory = open_memory(Path(folder, "match.jsonl"), [case.match], target)
            (helped,) = engine.translate([case.wanted[0]], memory=memory)
            by_kind[case.kind].append([case.is_followed_by(row.text) for row in (own, helped)])
            if by_kind[case.kind][-1] == [True, False]:
                click.echo(f"Lost: {case.wanted[0]} | {case.match[0]} | {helped.text}")
    return [(kind, len(r), *map(sum, zip(*r, strict=True))) for kind, r in sorted(by_kind.items())]


def _kind(word: str, other: str, reference: str, match: str) -> str | None:
    both = {word.lower(), other.lower()}
    if "" in both:
        return "a negation" if both & _NEGATIONS else None
    if both in (set(each.split()) for each in _OPPOSITES.split(",")):
        return "an opposite"
    if len(both) == 2 and word in reference and other in match and min(map(len, both)) > 0:
        if word.isdigit() and other.isdigit():
            return "a number"
        return "a name" if all(len(each) > 2 and each[0].isalpha() for each in both) else None
    return None


def _is_negated(text: str) -> bool:
    """In German or French."""
    return bool(
        re.search(
            r"(?i)\b(?:nicht|kein|nie\b|ohne|un(?!d|ter|e?\b)|pas\b|aucun|non\b|sans|jamais)", text
        )
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _slowdown(engine: Engine, texts: Sequence[str], memory: Memory, rows: int) -> float:
    """With the lookup. The two take turns, so that a change of the machine's speed meets both."""
    ratios = []
    for turn in range(5):
        batch, seconds = texts[turn * 20 :][: max(rows, 20)], []
        for used in (None, memory):
            began = time.perf_counter()
            for start in range(0, len(batch), rows):
                engine.translate(batch[start : start + rows], memory=used)
            seconds.append(time.perf_counter() - began)
        ratios.append(seconds[1] / seconds[0])
    return statistics.median(ratios)


if __name__ == "__main__":
    main()

"""How often the gate, with its default settings, refuses damaged models and improved ones.

A small model is trained on half of Multi30k, and stands as the served version. It is damaged, or
trained anew with more. The test split, which the gate does not see, shows what each change did.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import click
import keras
import numpy as np

import keras_transformer as kt
from benchmarks.race import print_table
from keras_transformer.config.settings import DecodeSettings, GateSettings
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.evaluation.faults import TranslationFaults
from keras_transformer.evaluation.gate import Comparison, Evidence, Gate
from keras_transformer.evaluation.scored_set import ScoredRow, ScoredSet, score_rows
from keras_transformer.evaluation.translation_metrics import Bleu, Chrf
from keras_transformer.evaluation.verdict import Verdict
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.pair_translator import PairTranslator
from keras_transformer.registry.manifest import Manifest
from keras_transformer.registry.passed_sets import PassedSet
from keras_transformer.registry.withdrawals import Identity
from keras_transformer.stages.job import load_config
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.training.train import compile_trainer

Pairs = Sequence[tuple[str, str]]

# The served model stops short of what its data allows, so that more steps are a real improvement.
FIRST_STEPS, FURTHER_STEPS = 400, 75
BATCH_TOKENS = 2000
METRICS = Bleu(), Chrf()
COLUMNS = "candidates", "change in test BLEU", "refused"


class Candidate(NamedTuple):
    """Its weights are those that the model has when it is yielded."""

    name: str
    validation: Pairs | None = None  # Of its own corpus, if that is another.
    decode: DecodeSettings = DecodeSettings()


class Workshop:
    """One model, whose weights are changed in place so that it is traced once for translating."""

    def __init__(self, pairs: Pairs, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self.rng = np.random.default_rng(seed)
        self.tokenizer = kt.Tokenizer.train(pairs, 4000)
        sizes = {"vocabulary_size": 4000, "layers": 2, "dropout": 0.1}
        self.model = kt.Transformer(kt.TransformerConfig.preset("tiny", **sizes))  # type: ignore[arg-type]
        self._translators: dict[str, PairTranslator] = {}
        self._initial = self.model.get_weights()
        self.train_anew(pairs, FIRST_STEPS)
        self._good = self.model.get_weights()

    def restore(self) -> None:
        self.model.set_weights(self._good)

    def train_anew(self, pairs: Pairs, steps: int) -> None:
        self.model.set_weights(self._initial)
        self.train(pairs, steps, rate=0.008)

    def train(self, pairs: Pairs, steps: int = FURTHER_STEPS, rate: float = 0.002) -> None:
        changes = {"max_steps": steps, "warmup_steps": steps // 10, "learning_rate": rate}
        settings, seed = load_config("multi30k").train, int(self.rng.integers(2**31))
        trainer = compile_trainer(self.model, settings.model_copy(update=changes))
        batches = kt.make_dataset(pairs, self.tokenizer, BATCH_TOKENS, seed=seed).repeat()
        trainer.fit(batches, steps_per_epoch=steps, verbose=0)

    def add_noise(self, size: float) -> None:
        noisy = [w + self.rng.normal(0, size * w.std(), w.shape) for w in self.model.get_weights()]
        self.model.set_weights(noisy)

    def swap(self, one: str, other: str) -> None:
        rows, table = (
            list(map(self.tokenizer.pieces().index, (one, other))),
            self.model.embedding.table,
        )
        swapped = np.array(table.numpy())
        swapped[rows] = swapped[rows[::-1]]
        table.assign(swapped)

    def translate(self, pairs: Pairs, decode: DecodeSettings) -> list[ScoredRow]:
        if (key := decode.model_dump_json()) not in self._translators:
            engine = KerasEngine(self.model, self.tokenizer, decode, DEFAULT_TASK)
            self._translators[key] = PairTranslator(engine, {})
        return self._translators[key](pairs)


def damaged(shop: Workshop, known: Pairs, new: Pairs, french: Pairs) -> Iterator[Candidate]:
    sources, targets = zip(*known, strict=True)
    half = len(known) // 2
    slipped = [*known[:half], *zip(sources[half:], targets[half + 1 :], strict=False)]
    changes: dict[str, Callable[[], None]] = {
        "noise of 10% in the weights": lambda: shop.add_noise(0.1),
        "noise of 20% in the weights": lambda: shop.add_noise(0.2),
        "half of the pairs misaligned": lambda: shop.train(slipped),
        "Mann and Frau swapped": lambda: shop.swap("▁Mann", "▁Frau"),
        "Wasser swapped with {": lambda: shop.swap("▁Wasser", "<0x7B>"),
        "targets cut to 6 words": lambda: shop.train(
            [(s, " ".join(t.split()[:6])) for s, t in known]
        ),
        "targets without a full stop": lambda: shop.train([(s, t.rstrip(".")) for s, t in known]),
        "targets in lower case": lambda: shop.train([(s, t.lower()) for s, t in known]),
        "half of the targets in English": lambda: shop.train(
            [*known[:half], *((source, source) for source in sources[half:])]
        ),
        "targets in French": lambda: shop.train(french),
    }
    for name, change in changes.items():
        shop.restore()
        change()
        yield Candidate(name)
    shop.restore()
    yield Candidate("no longer than the source", decode=DecodeSettings(max_extra_tokens=0))
    dogs = [pair for pair in new if " dog" in pair[0]]
    shop.train(dogs[200:])
    yield Candidate("a narrow domain: dogs", validation=dogs[:200])


def improved(shop: Workshop, known: Pairs, new: Pairs) -> Iterator[Candidate]:
    """From a sixth more to twice as much. More pairs get as many passes as the first had."""
    for has_more_pairs in (False, True):
        for sixths in range(1, 7):
            pairs = [*known, *new[: len(new) * sixths // 6 * has_more_pairs]]
            steps = FIRST_STEPS * (6 + sixths) // 6
            shop.train_anew(pairs, steps)
            yield Candidate(f"{steps} steps on {len(pairs):,} pairs")


class Served:
    """The workshop's model as it is now, and the set that it passed on."""

    def __init__(self, shop: Workshop, validation: Pairs, test: Pairs) -> None:
        self._shop, self._validation, self._test = shop, validation, test
        self._weights = shop.model.get_weights()
        self._rows = shop.translate(validation, DecodeSettings())
        passed = PassedSet.sample("validation", self._rows, "", Identity.of(Manifest()))
        self._passed = passed.results[0].rows
        self.test_bleu = score_rows(shop.translate(test, DecodeSettings()), METRICS[0])

    def judge(self, candidate: Candidate) -> tuple[Verdict, float]:
        """Also gives the candidate's BLEU on the test split."""
        shop, pairs = self._shop, candidate.validation or self._validation
        ours, test = (shop.translate(each, candidate.decode) for each in (pairs, self._test))
        by_source = {row.source: row for row in ours}
        unseen = [row[:2] for row in self._passed if row.source not in by_source]
        by_source |= {row.source: row for row in shop.translate(unseen, candidate.decode)}
        theirs = self._translate(pairs) if candidate.validation else self._rows
        faults = TranslationFaults([*pairs, *unseen], "de")
        earlier = Comparison(
            ScoredSet([by_source[row.source] for row in self._passed], faults),
            ScoredSet(self._passed, faults),
            "version 1",
        )
        evidence = Evidence(
            {"validation": ScoredSet(ours, faults)},
            {"validation": ScoredSet(theirs, faults)},
            earlier={"version 1's set": earlier},
        )
        return Gate(evidence, GateSettings(), METRICS).judge(), score_rows(test, METRICS[0])

    def _translate(self, pairs: Pairs) -> list[ScoredRow]:
        candidate = self._shop.model.get_weights()
        self._shop.model.set_weights(self._weights)
        rows = self._shop.translate(pairs, DecodeSettings())
        self._shop.model.set_weights(candidate)
        return rows


@click.command()
@click.option("--data", metavar="DIR", required=True, help="Multi30k's files, with the French.")
@click.option("--seed", default=1, show_default=True)
def main(data: str, seed: int) -> None:
    corpus = kt.load_corpus("multi30k", data)
    train, files = list(corpus.train), corpus.files.inputs[0]
    known, new = train[::2], train[1::2]
    in_french = Input(
        "train", (files.paths[0], files.paths[0].replace("train.en", "train.fr")), files.settings
    )
    french = [row[:2] for row in in_french.rows()][::2]
    shop = Workshop(known, seed)
    served = Served(shop, list(corpus.validation), list(corpus.test))
    kinds = {"damaged": damaged(shop, known, new, french), "improved": improved(shop, known, new)}
    rows = []
    for kind, candidates in kinds.items():
        changes, refused = [], 0
        for candidate in candidates:
            verdict, bleu = served.judge(candidate)
            changes.append(bleu - served.test_bleu)
            refused += not verdict.blessed
            click.echo(f"{candidate.name}, {changes[-1]:+.2f} BLEU: {verdict}", err=True)
        span = f"{min(changes):+.2f} to {max(changes):+.2f}"
        rows.append((kind, span, f"{refused} of {len(changes)}"))
    print_table(f"The served model scores {served.test_bleu:.2f} on test", COLUMNS, rows)


if __name__ == "__main__":
    main()

"""Joins sentences with their translations, and stores the good pairs as a corpus of their own."""

import copy
import math
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_transformer.data import records
from keras_transformer.data.cleaning.filters import reason_to_drop_sentence
from keras_transformer.data.cleaning.inputs import MAX_FILTERED_SHARE, language_problem
from keras_transformer.data.cleaning.rejects import (
    describe_dropped,
    dropped,
    folders_with_rejects,
    join_rejects,
    rejects_part,
    with_dropped,
)
from keras_transformer.data.cleaning.rules import reason_to_drop
from keras_transformer.data.reading.rows import Row
from keras_transformer.data.shards import MAX_PARTS
from keras_transformer.errors import InputError
from keras_transformer.evaluation.faults import TranslationFaults
from keras_transformer.inference.loading import inherited_fields
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage import mirror
from keras_transformer.synthesis.corpus import SyntheticCorpus
from keras_transformer.synthesis.held_out_text import HeldOutText
from keras_transformer.synthesis.monolingual import StoredText, read_shard
from keras_transformer.synthesis.translations import Translations

MIN_PART_SHARDS = 48
_find_faults = TranslationFaults()


@dataclass(frozen=True)
class PairWriter:
    """Adds parts to the training split in `examples`. Beam and `train` both map over it."""

    corpus: SyntheticCorpus
    text: StoredText
    translations: Translations
    examples: Path

    @property
    def own_folder(self) -> Path:
        """For its rejects and counts, apart from those of the real pairs."""
        return self.examples / self.corpus.name

    def plan(self) -> list[tuple[int, Path]]:
        """Each shard, after the number of the part that it goes to."""
        shards = self.text.shards()
        parts = min(MAX_PARTS, math.ceil(len(shards) / MIN_PART_SHARDS))
        return [(number % parts, shard) for number, shard in enumerate(shards)]

    def try_model(self) -> None:
        """Refuses, by the first shard, a model that writes another language than it is to."""
        shard, language = self.text.shards()[0], self.corpus.languages.target
        copy.copy(self.translations).translate(shard)  # Beam could not send a loaded engine along.
        sentences = (sentence for *_, sentence in read_shard(shard))
        written = zip(self.translations.read(shard), sentences, strict=True)
        if problem := language_problem(written, language, MAX_FILTERED_SHARE):
            raise InputError(
                f"The model of [{self.corpus.name}] must write {language}, and {problem}."
            )

    def write_part(self, number: int, shards: Iterable[Path]) -> Counter[str]:
        """From translated shards. Counts the kept pairs as "train", and the others by reason."""
        counts: Counter[str] = Counter()
        held_out = self.text.held_out()
        with (
            mirror.delivering(self.examples) as output,
            records.row_writer(
                records.part_path(output, "train", number, self.corpus.name)
            ) as write,
            rejects_part(output / self.corpus.name, f"1-pairs-{number:05d}") as reject,
        ):
            for shard in sorted(shards):
                translated = zip(read_shard(shard), self.translations.read(shard), strict=True)
                for (path, line, sentence), translation in translated:
                    row = self.corpus.row(sentence, translation, line)
                    if reason := self._reason_to_drop(sentence, translation, held_out):
                        reject(reason, path, row)
                    else:
                        write(path, row)
                    counts[reason or "train"] += 1
        return counts

    def finish(self, pair_counts: Counter[str]) -> Counter[str]:
        """Adds what cleaning the text had dropped, to the counts and to the rejects."""
        shutil.copytree(
            self.text.folder / "rejects", self.own_folder / "rejects", dirs_exist_ok=True
        )
        counts = pair_counts + Counter(dropped(self.text.counts()))
        if not counts["train"]:
            rejects = self.translations.workdir.rejects
            join_rejects(folders_with_rejects(self.examples), rejects)
            mirror.push(rejects)
            raise InputError(
                f"{self.corpus.name} gave no usable pair: {describe_dropped(counts)}. "
                f"{rejects} lists them."
            )
        return counts

    def write_all(self, resume: bool) -> Counter[str]:
        """What BackTranslator and Distiller store, in a plain loop."""
        plan = self.plan()
        with self.translations.in_progress(self.text.shards(), resume):
            self.try_model()
            for _, shard in plan:
                self.translations.translate(shard)
        parts = {number for number, _ in plan}
        written = (self.write_part(part, [s for n, s in plan if n == part]) for part in parts)
        return self.finish(sum(written, Counter()))

    def _reason_to_drop(self, sentence: str, translation: str, held_out: HeldOutText) -> str | None:
        clean = self.corpus.clean
        if faults := _find_faults(sentence, translation):
            return faults[0].replace(" ", "_")
        if held_out.is_in(translation):
            return "overlap"
        return reason_to_drop(sentence, translation, clean) or reason_to_drop_sentence(
            translation, self.corpus.languages.target, clean.drop
        )


def write_reversed(examples: Path, output: Path) -> None:
    """The pairs that a reverse model is trained and validated on."""
    for split in ("train", "validation"):
        for part in records.parts(examples, split):
            with records.row_writer(output / part.parent.name / part.name) as write:
                for path, row in records.read_rows([part]):
                    write(path, Row(row.target, row.source, row.line))


def describe_pairs(corpus: SyntheticCorpus, counts: Counter[str]) -> str:
    kind = "back-translated" if corpus.is_backward else "distilled"
    return with_dropped(f"{counts['train']:,} {kind} pairs", counts)


def origin(model: Path, counts: Counter[str]) -> dict[str, Any]:
    """What a released model's manifest says of these pairs."""
    model_id = read_manifest(model).model_id
    return {"pairs": counts["train"], "model_id": model_id, **inherited_fields(model)}


def warning(corpus: SyntheticCorpus, counts: Counter[str]) -> str:
    """Empty unless much was dropped."""
    if sum(dropped(counts).values()) <= corpus.clean.max_dropped_share * counts.total():
        return ""
    return (
        f"In {corpus.name}, {describe_dropped(counts)}. "
        "rejects.csv shows whether the text or the model is at fault."
    )

"""The text that the gate judges by beside the corpus's own splits. None of it may be trained on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from keras_transformer.config.problems import suggestion
from keras_transformer.config.settings import (
    SYNTHETIC_NAMES,
    Config,
    DataSettings,
    GateSettings,
    ValidationSet,
)
from keras_transformer.data.cleaning.overlap import SEEN_FILE, are_seen
from keras_transformer.data.reading.corpus_files import Input, find_validation_sets
from keras_transformer.errors import InputError
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.passed_sets import PassedSet
from keras_transformer.registry.registry import Registry
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.mirror import location_of

MAX_SEEN_SHARE = 0.02  # Common short sentences are in any two corpora.


class HeldOut(BaseModel):
    """Components take it as JSON. It has no floors, so that a new floor ingests nothing again."""

    paths: dict[str, str] = {}  # Of `gate.sets`.
    min_sentences: int = GateSettings().min_sentences
    retired_sets: list[str] = []
    versions: str | None = None  # A path or an address.
    init_from: str | None = None

    @classmethod
    def of(cls, config: Config, versions: Path | None) -> "HeldOut":
        return cls(
            paths={name: each.path for name, each in config.gate.sets.items()},
            min_sentences=config.gate.min_sentences,
            retired_sets=config.gate.retired_sets,
            versions=location_of(versions) if versions else None,
            init_from=config.train.init_from,
        )

    def pairs(self, data: DataSettings) -> Iterator[tuple[str, str]]:
        yield from (row[:2] for text in self.named(data) for row in text.rows())
        yield from (pair for each in self._earlier() for pair in each.pairs)

    def content(self, data_checksums: Mapping[str, str], data: DataSettings) -> str:
        """Changes with `pairs`, but not when a release remembers sets of this very corpus."""
        origins = set_origins(data_checksums, data, self._gate())
        others = [each.name for each in self._earlier() if each.origin not in origins.values()]
        return fingerprint(origins, others)

    def require_known_sets(self) -> None:
        names = Registry(self.versions).set_names(self.init_from) if self.versions else []
        for name in sorted(set(self.retired_sets) - set(names)):
            raise InputError(
                f"gate.retired_sets names {name!r}, which no version has passed on."
                f"{suggestion(name, names)} `keras-transformer versions` lists those that one has."
            )

    def _gate(self) -> GateSettings:
        sets = {name: ValidationSet(path=path) for name, path in self.paths.items()}
        return GateSettings(sets=sets, min_sentences=self.min_sentences)

    def named(self, data: DataSettings) -> list[Input]:
        return find_validation_sets(self._gate(), data)

    def _earlier(self) -> list[PassedSet]:
        sets = Registry(self.versions).passed_sets(self.init_from) if self.versions else []
        return [each for each in sets if each.name not in self.retired_sets]


def set_origins(
    data_checksums: Mapping[str, str], data: DataSettings, gate: GateSettings
) -> dict[str, str]:
    """For `validation` and each of `gate.sets`, a fingerprint of what decides its pairs."""
    monolingual = tuple(f"{name}: " for name in SYNTHETIC_NAMES)
    corpus = {
        name: each for name, each in data_checksums.items() if not name.startswith(monolingual)
    }
    reading = data.model_dump(exclude={"corpora", "dir", "dataset"})
    origins = {"validation": fingerprint(corpus, reading, gate.min_sentences)}
    for text in find_validation_sets(gate, data):
        checksums = list(text.checksums().values())
        origins[text.split] = fingerprint(origins.get(text.split), checksums, reading)
    return origins


def earlier_models(config: Config) -> dict[str, str]:
    """Those that this one learns from, by the setting that names each."""
    synthetic = {f"[{name}]": table.model for name, table in config.synthetic.items()}
    models = {"train.init_from": config.train.init_from, **synthetic}
    return {setting: name for setting, name in models.items() if name}


def leak_warnings(
    models: Mapping[str, str], read_split: Callable[[str], Iterable[tuple[str, str]]]
) -> Iterator[str]:
    """Of the `earlier_models` that were trained on today's held-out sentences."""
    for setting, name in models.items():
        side = int(setting == "[back_translation]")  # That model reads the targets.
        if (seen := corpus_record(model_path(name), SEEN_FILE)) is None:
            continue
        counts = {
            split: sum(are_seen((pair[side] for pair in read_split(split)), seen))
            for split in ("validation", "test")
        }
        if found := [f"{n:,} of today's {split} sentences" for split, n in counts.items() if n]:
            yield (
                f"The model of {setting} was trained on {' and '.join(found)}, "
                "which may flatter the score of a model that learns from it."
            )


def require_unseen(model: Path, validation: Iterable[tuple[str, str]]) -> None:
    """The gate would take a model that has learned its sentences for a better one."""
    if (seen := corpus_record(model, SEEN_FILE)) is None:
        return
    found = are_seen((source for source, _ in validation), seen)
    if sum(found) > MAX_SEEN_SHARE * len(found):
        raise InputError(
            f"{model} was trained on {sum(found):,} of the {len(found):,} validation sentences, "
            "so they cannot judge it. Set data.validation to other text."
        )

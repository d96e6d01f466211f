"""Whether a cleaned corpus is fit to train on, and what is doubtful about it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import CleanSettings, Config, DataSettings
from keras_transformer.data.cleaning.checks import (
    TrainingSample,
    noise_warnings,
    require_enough_pairs,
    require_evidence,
    require_few_dropped,
    require_pairs_of_each_corpus,
)
from keras_transformer.data.cleaning.profile import PROFILE_FILE, Profile
from keras_transformer.errors import InputError
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.held_out import earlier_models, leak_warnings, require_unseen
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.mirror import location_of


class CorpusRules(BaseModel):
    """What the config demands of a corpus. CorpusGate takes it as JSON."""

    languages: Languages
    max_dropped_share: float
    is_gated: bool = True  # Whether its model may replace the served one.
    min_sentences: int = 0
    has_base_model: bool = False
    earlier_models: dict[str, str] = {}
    candidate: str | None = None  # The model of `release`.
    checked_spans: str | None = None  # Their corpus, in an incremental run.

    @classmethod
    def of(cls, config: Config, is_gated: bool, candidate: Path | None = None) -> "CorpusRules":
        return cls(
            languages=config.data.languages,
            max_dropped_share=config.clean.max_dropped_share,
            is_gated=is_gated,
            min_sentences=config.gate.min_sentences,
            has_base_model=config.trains_from_base,
            earlier_models=earlier_models(config),
            candidate=location_of(candidate) if candidate else None,
            checked_spans=config.data.span_corpus if config.train.incremental else None,
        )


class CleanedCorpus(NamedTuple):
    """In memory, or as CorpusExampleGen stored it."""

    counts: Mapping[str, int]
    counts_by_corpus: Mapping[str, Mapping[str, int]]
    read_split: Callable[[str], Iterable[tuple[str, str]]]
    sample: TrainingSample
    rejects: Path  # For a refusal to point to.


class Approval(NamedTuple):
    profile: Profile
    warnings: list[str]
    drift: list[str]  # How the profile differs from that of the served model's corpus.


def approve_corpus(corpus: CleanedCorpus, rules: CorpusRules, served: Path | None) -> Approval:
    """Refuses one that lost too many pairs, has too few, or has other or swapped languages."""
    theirs = read_manifest(served).language_pair if served and rules.is_gated else None
    if theirs and not theirs.matches(rules.languages):
        raise InputError(
            f"{served} translates {theirs}, and this corpus is {rules.languages}. "
            "Give each language pair its own --workdir."
        )
    require_few_dropped(corpus.counts, rules.max_dropped_share, corpus.rejects)
    require_pairs_of_each_corpus(
        corpus.counts_by_corpus, rules.max_dropped_share, corpus.rejects, rules.checked_spans
    )
    require_enough_pairs(corpus.counts)

    profile, drift = Profile.of(corpus.sample.drawn, len(corpus.sample.drawn)), []
    validation = Profile.of(corpus.read_split("validation"), corpus.counts["validation"])
    profile.require_unswapped(validation, "the validation split")
    if served and (stored := corpus_record(served, PROFILE_FILE)):
        profile.require_unswapped(earlier := Profile.read(stored), "the served model's corpus")
        drift = list(profile.drift_from(earlier))
    if rules.is_gated and (served or rules.has_base_model):
        require_evidence(corpus.read_split("validation"), rules.min_sentences)
    if rules.candidate:
        require_unseen(model_path(rules.candidate), corpus.read_split("validation"))
    return Approval(profile, list(leak_warnings(rules.earlier_models, corpus.read_split)), drift)


def unfiltered_noise(
    sample: TrainingSample, task: str, data: DataSettings, clean: CleanSettings
) -> list[str]:
    """Warnings of what the filters that are off would drop. They know only translations."""
    return noise_warnings(sample, *data.languages, clean.drop) if task == "translation" else []

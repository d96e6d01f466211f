"""What is served when a run begins, and publishing its model with what is known of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_transformer.config.settings import Config
from keras_transformer.data import records
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.errors import InputError
from keras_transformer.inference.loading import WITHOUT_CTRANSLATE2
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import Release
from keras_transformer.stages.gate import Judgement
from keras_transformer.stages.unused_settings import MODEL_TABLES


def find_served(registry: Registry) -> Release | None:
    """Refuses a broken one at once, since the gate could not compare with it."""
    registry.tidy()
    history = registry.history()
    if history and history[-1].damage:
        raise InputError(f"{history[-1].damage} Mend it, or leave it with `rollback`.")
    return history[-1] if history else None


def recorded_config(config: Config, has_trained: bool = True) -> dict[str, Any]:
    """For manifests and reports. Beam's options may hold credentials, and change no model."""
    return config.model_dump(exclude={"pipeline", *(() if has_trained else MODEL_TABLES)})


def write_training_sources(examples: Path, base_model: Path | None, folder: Path) -> Path:
    """The hashes of all that a model and its base were trained on, for later runs' splits."""
    sources = (pair.source for pair in records.read_pairs(records.parts(examples, "train")))
    inherited = corpus_record(base_model, SEEN_FILE) if base_model else None
    write_seen(sources, folder / SEEN_FILE, inherited)
    return folder / SEEN_FILE


def release_model(
    model: Path,
    judgement: Judgement | None,
    registry: Registry,
    replacing: int,
    corpus_records: Sequence[Path],
    canary: bool,
    provenance: dict[str, Any],
) -> tuple[Path, str]:
    """Gives its folder, and any warning. `provenance` has further fields of its manifest."""
    if judgement:
        verdict = judgement.verdict.model_dump()
        provenance = provenance | {"scores": judgement.scores.stored(), "verdict": verdict}
    destination = registry.release(
        model,
        replacing,
        *corpus_records,
        canary=canary,
        passed=judgement.passed if judgement else (),
        retired=provenance.get("config", {}).get("gate", {}).get("retired_sets", []),
        **provenance,
    )
    replaced = read_manifest(registry.versions / str(replacing))
    if not replaced.ctranslate2 or read_manifest(model).ctranslate2:
        return destination, ""
    return destination, (
        f"Unlike version {replacing}, this release holds no CTranslate2 model, so "
        f"{WITHOUT_CTRANSLATE2}. For one, set export.ctranslate2."
    )

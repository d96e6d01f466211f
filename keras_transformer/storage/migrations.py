"""How what earlier releases stored is read today. Nothing here serves an earlier release's API.

Three migrations need the registry, and are there: `replay_rollbacks`, `move_corpus_records` and
`read_weights_id`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_transformer.storage.checksums import files_fingerprint, fingerprint

# Formats 1 and 2 named a training by a hash of its code, which for both was this one.
_FIRST_ARITHMETIC = "b70897c4cd78622a120a49d13b52e0a314dd297692f57575ed5a5dd6745e1012"
_RENAMED_ARGUMENTS = {"visible": "attention_mask", "memory_visible": "source_mask"}


def migrate_manifest(fields: dict[str, Any], version: int) -> None:
    scores, origin, config = map(fields.get, ("scores", "pretrained", "config"))
    if version == 1 and isinstance(scores, dict) and "signature" in scores:
        # It scored by one metric, and on every sentence.
        key = "f1" if "f1" in scores else "bleu"
        scores["signatures"], scores["set_aside"] = {key: scores["signature"]}, {}
        if isinstance(served := scores.get("served"), dict):
            served["p_values"] = {key: served.get("p_value")}
    # Formats 1 and 2 had the path of an imported folder, and the languages only as a label.
    if isinstance(origin, dict) and str(origin.get("name")).startswith("/"):
        origin["name"] = Path(origin["name"]).name
    named = config.get("data") if isinstance(config, dict) else origin
    if "source" not in fields and isinstance(named, dict):
        fields |= {side: named[side] for side in ("source", "target") if side in named}


def numbered_array_names(weights: Sequence[object], optimizer: Sequence[object]) -> dict[int, str]:
    """By each variable's `id`, its name in a checkpoint of format 1."""
    groups = {"weights": weights, "optimizer": optimizer}
    return {id(each): f"{group}_{n}" for group in groups for n, each in enumerate(groups[group])}


def earlier_training_name(
    identity: Mapping[str, Any], base_model_files: str | None, has_usual_metric: bool
) -> str | None:
    """What formats 1 and 2 called the folder of the checkpoints with this identity."""
    if identity["arithmetic"] != 1:
        return None
    data = identity["token ids"]
    if identity["corpus weights"]:
        data = fingerprint(data, *identity["corpus weights"])
    if identity["augment"]:
        data = fingerprint(data, identity["augment"])
    settings = identity["task"], identity["model"], identity["train"]
    hardware = identity["loss scaling"], identity["XLA"]
    metric = [] if has_usual_metric else [identity["metric"]]
    return fingerprint(data, base_model_files, settings, hardware, _FIRST_ARITHMETIC, *metric)[:12]


def base_model_files(model: Path) -> str:
    """How those formats knew a base model."""
    return files_fingerprint(sorted(model.glob("variables/*")))


def migrate_call(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A functional model's `.keras` file has each layer's call, with its arguments' names."""
    return {_RENAMED_ARGUMENTS.get(name, name): value for name, value in arguments.items()}

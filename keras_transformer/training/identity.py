"""All that a training's checkpoints depend on. Its hash names their folder."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.settings import AugmentSettings, TrainSettings
from keras_transformer.config.user_code import FunctionName
from keras_transformer.data import records
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.registry.integrity import weights_id_of
from keras_transformer.storage import migrations
from keras_transformer.storage.checksums import files_fingerprint, fingerprint
from keras_transformer.storage.workdir import HASHED, VOCABULARY_FILE
from keras_transformer.tasks import Task
from keras_transformer.training.checkpoints import IDENTITY_FILE, has_ended
from keras_transformer.training.devices import choose_precision, choose_xla

# Raise it when the same settings and data come to give other weights, so that no training goes on
# from a checkpoint that it would not have made. A test in test_train.py notices when that is.
ARITHMETIC_VERSION = 1
# The base model counts by its weights, and is averaged in only after the last checkpoint.
_NOT_IN_CHECKPOINTS = "init_from", "base_share"


class TrainingIdentity:
    """Methods take `[train]`, since a training may go on from one of another length."""

    def __init__(
        self,
        tokens: Path,
        config: TransformerConfig,
        task: Task,
        metric: Metric,
        base_model: Path | None,
        corpus_weights: Mapping[str, float],
        augment: AugmentSettings,
    ) -> None:
        train, validation = (records.parts(tokens, split) for split in ("train", "validation"))
        self._base_model = base_model
        self._base_files = migrations.base_model_files(base_model) if base_model else None
        self._has_usual_metric = metric.identity == task.metrics(MetricChoice())[0].identity
        self._fixed = {
            "arithmetic": ARITHMETIC_VERSION,
            "token ids": files_fingerprint([tokens / VOCABULARY_FILE, *train, *validation]),
            "corpus weights": corpus_weights and [corpus_weights, [*map(records.corpus_of, train)]],
            "augment": augment.model_dump(exclude_defaults=True),
            "base model": weights_id_of(base_model) if base_model else None,
            "task": task.name,
            "model": config.identity(),
            "metric": metric.identity,  # Another keeps other checkpoints, and may stop elsewhere.
        }

    def parts(self, settings: TrainSettings) -> dict[str, Any]:
        """As JSON has them."""
        train = {k: v for k, v in settings.identity().items() if k not in _NOT_IN_CHECKPOINTS}
        if settings.callbacks:  # By name alone, so that an edit beside it loses no training.
            train["callbacks"] = str(FunctionName.parse(settings.callbacks))
        chosen = {
            "train": train,
            # The first adds to the optimizer's state, and the second changes the batches.
            "loss scaling": choose_precision(settings.precision, self._base_model)
            == "mixed_float16",
            "XLA": choose_xla(settings.xla),
        }
        return dict(json.loads(json.dumps(self._fixed | chosen)))

    def names(self, settings: TrainSettings) -> list[str]:
        """Today's name for its folder, and any that an earlier release gave it."""
        parts = self.parts(settings)
        earlier = migrations.earlier_training_name(parts, self._base_files, self._has_usual_metric)
        return [fingerprint(parts)[:12], *filter(None, [earlier])]

    def folder(self, checkpoints: Path, settings: TrainSettings) -> Path:
        folders = [checkpoints / name for name in self.names(settings)]
        return next(filter(Path.exists, folders), folders[0])

    def why_afresh(self, checkpoints: Path, settings: TrainSettings) -> str:
        """Why the latest interrupted training is not this one. Empty if there is none."""
        others = [each for each in checkpoints.glob(HASHED) if any(each.glob("*.npz"))]
        latest = max(others, key=lambda folder: folder.stat().st_mtime_ns, default=None)
        if latest is None or has_ended(latest):
            return ""
        try:
            theirs = json.loads((latest / IDENTITY_FILE).read_bytes())
            cause = f"differs in: {', '.join(_differences(self.parts(settings), theirs))}"
        except (OSError, ValueError):
            cause = "is of an earlier release, and had other token ids or settings"
        return f"Training starts from step 0. The interrupted one {cause}. It stays in {latest}."


def _differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[str]:
    for name in (name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)):
        if name in ("model", "train"):
            yield from (f"{name}.{key}" for key in _differences(ours[name], theirs.get(name, {})))
        else:
            yield name

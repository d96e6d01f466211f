"""What an exported model says about itself: a JSON file that TF Serving leaves alone.

docs/reference/saved_model.md describes each field.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError, require_format
from keras_transformer.evaluation.verdict import Verdict
from keras_transformer.storage.migrations import migrate_manifest

FORMAT_VERSION = 4
MANIFEST = Path("assets.extra/manifest.json")
# The extra asset that holds the same model for CTranslate2, if the version has one.
CTRANSLATE2_FOLDER = "ctranslate2"
# The one in which a quantized SavedModel keeps the weights that it was made from.
FLOAT32_FOLDER = "float32"
_FROM_EXPORT = (
    *("task", "model_id", "weights_id", "graph_version", "model", "decode", "ctranslate2"),
    *("quantization", "source", "target", "languages", "pretrained"),
)
_HANDED_ON = (
    *("model_id", "source", "target", "languages", "pretrained"),
    *("run_id", "run_started", "artifact_id"),
)


class _Record(BaseModel):
    """It keeps the fields that a user has added."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Origin(_Record):
    """The pretrained model that one was imported from, or descends from."""

    name: str
    revision: str | None = None
    license: str | None = None
    family: str | None = None
    source: str | None = None
    target: str | None = None
    prefix: str = ""


class ServedVersion(_Record):
    version: int = 0  # 0 is none.
    model_id: str | None = None


class PromotedCanary(_Record):
    """Its number alone is not unique: it is used again if a user deletes the folder."""

    canary: int
    released_at: str | None = None
    run_id: str | None = None


class ValidationScores(_Record):
    """Of a model that the candidate was compared with: the served one, or its other form."""

    bleu: float | None = None
    chrf: float | None = None
    f1: float | None = None
    faults: dict[str, int] = {}
    version: int = 0  # Of the served model. 0 is the base model.
    p_value: float | None = None
    p_values: dict[str, float | None] = {}
    validation_seen: int | None = None
    weights: str | None = None  # Of the conversion.

    def of(self, metric: str) -> float | None:
        return self.model_dump().get(metric)


class Editing(_Record):
    """What the model that a run started from needed, on the spans that were new to it."""

    spans: list[int]
    sentences: int
    ter: float


class Scores(_Record):
    """What the gate measured. The first five have a figure for each set."""

    bleu: dict[str, float] = {}
    chrf: dict[str, float] = {}
    f1: dict[str, float] = {}
    untranslated: dict[str, int] = {}
    set_aside: dict[str, int] = {}
    faults: dict[str, int] = {}
    signature: str = ""
    signatures: dict[str, str] = {}
    served: ValidationScores | None = None
    ctranslate2: ValidationScores | None = None
    float32: ValidationScores | None = None  # Of the weights that were quantized.
    editing: Editing | None = None

    def of(self, metric: str) -> dict[str, float]:
        return dict(self.model_dump().get(metric, {}))


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    # From the export.
    task: str = "translation"
    model_id: str | None = None
    weights_id: str | None = None
    graph_version: int | None = None
    model: TransformerConfig | None = None
    decode: DecodeSettings | None = None
    ctranslate2: str | None = None
    quantization: str | None = None
    int8_without_overflow: bool = False
    source: str | None = None
    target: str | None = None
    languages: str | None = None  # The two as one label, for people.
    pretrained: Origin | None = None
    # From the run. The config is as that release wrote it, without the keys of later ones.
    config: dict[str, Any] = {}
    base_model_id: str | None = None
    data_checksums: dict[str, str] = {}
    spans: dict[int, str] = {}  # A fingerprint of each that it, or an ancestor, has learned.
    gate_checksums: dict[str, str] = {}
    synthetic_data: dict[str, Any] = {}
    scores: Scores | None = None
    verdict: Verdict | None = None
    pipeline: str | None = None
    run_id: str | None = None
    run_started: str | None = None
    artifact_id: int | None = None
    released_from: str | None = None  # Where `release` took it from. No run here has trained it.
    # From the registry.
    released_at: str | None = None
    file_sizes: dict[str, int] | None = None
    file_checksums: dict[str, str] | None = None
    restored_from: int | None = None
    compared_with: ServedVersion | None = None
    promoted_from: PromotedCanary | None = None

    @property
    def language_pair(self) -> Languages | None:
        """None for a model that was exported from Python."""
        return Languages(self.source, self.target) if self.source and self.target else None

    def fields_for_conversion(self) -> dict[str, Any]:
        """The fields that a conversion repeats: what the model is, and which run to ask about it.

        The config and the checksums name the user's files. The scores are of another runtime.
        """
        return {key: value for key, value in self.stored().items() if key in _HANDED_ON}

    def export_fields(self) -> dict[str, Any]:
        """The fields that say what the model is, and nothing of a run or a release."""
        return {key: value for key, value in self.stored().items() if key in _FROM_EXPORT}

    @property
    def glossary(self) -> dict[str, str]:
        return self.decode.glossary if self.decode else {}

    def setting(self, table: str, key: str) -> Any:
        """Of the run that released it. None if there was none."""
        return self.config.get(table, {}).get(key)


def extra_asset(model: str | Path, name: str) -> Path:
    """A file beside the manifest."""
    return model / MANIFEST.with_name(name)


def read_manifest(model: Path) -> Manifest:
    """All defaults for a SavedModel that has none."""
    return _validated(_read_fields(model), model)


def write_manifest(model: Path, /, **fields: object) -> None:
    """Adds `fields`, as JSON would have them, to what the manifest already says."""
    manifest = _validated(_read_fields(model) | fields, model)
    (model / MANIFEST).parent.mkdir(exist_ok=True)
    (model / MANIFEST).write_text(json.dumps(manifest.stored(), indent=2) + "\n")


def _read_fields(model: Path) -> dict[str, Any]:
    path, current = model / MANIFEST, {"format_version": FORMAT_VERSION}
    if not path.exists():
        return current
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = int(fields["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from None
    require_format(version, FORMAT_VERSION, model)
    migrate_manifest(fields, version)
    return fields | current


def _validated(fields: dict[str, Any], model: Path) -> Manifest:
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{model / MANIFEST} is damaged: {key}: {cause}.") from None

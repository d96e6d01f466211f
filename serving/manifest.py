"""What a SavedModel says about itself: a JSON file that TF Serving leaves alone."""

import json
from pathlib import Path
from typing import Any

from serving.errors import ServingError

FORMAT_VERSION = 2
MANIFEST = Path("assets.extra/manifest.json")
# The extra asset that holds the same model for CTranslate2, if the version has one.
CTRANSLATE2_FOLDER = "ctranslate2"


def extra_asset(model: str | Path, name: str) -> Path:
    """A file beside the manifest."""
    return model / MANIFEST.with_name(name)


def read_manifest(model: Path) -> dict[str, Any]:
    """Empty for a SavedModel that has none."""
    path = model / MANIFEST
    if not path.exists():
        return {}
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise ServingError(f"{path} is damaged: {error!r}.") from None
    if version > FORMAT_VERSION:
        raise ServingError(
            f"{model} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras-transformer-tfx."
        )
    return _from_format_1(manifest) if version == 1 else manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 scored by one metric, and on every sentence."""
    scores = manifest.get("scores")
    if isinstance(scores, dict) and "signature" in scores:
        key = "f1" if "f1" in scores else "bleu"
        scores["signatures"], scores["set_aside"] = {key: scores["signature"]}, {}
        if isinstance(served := scores.get("served"), dict):
            served["p_values"] = {key: served.get("p_value")}
    return manifest | {"format_version": FORMAT_VERSION}


def write_manifest(model: Path, /, **fields: object) -> None:
    """Adds `fields` to what the manifest already says."""
    manifest = {"format_version": FORMAT_VERSION, **read_manifest(model), **fields}
    (model / MANIFEST).parent.mkdir(exist_ok=True)
    (model / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")

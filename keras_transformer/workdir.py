"""Where a run keeps things."""

import json
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.errors import InputError, require_format

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Workdir:
    root: Path

    @property
    def versions(self) -> Path:
        """TF Serving's `--model_base_path`."""
        return self.root / "serving" / "translator"

    @property
    def tensorboard(self) -> Path:
        return self.root / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def trained(self) -> Path:
        """What `train` writes. No gate has seen it, so it is not among the versions."""
        return self.root / "trained"

    @property
    def trained_export(self) -> Path:
        return self.trained / "saved_model"

    @property
    def metadata(self) -> Path:
        return self.root / "metadata.sqlite"

    @property
    def log(self) -> Path:
        return self.root / "pipeline.log"

    @property
    def rejects(self) -> Path:
        return self.root / "rejects.csv"

    def create(self) -> None:
        marker = self.root / "workdir.json"
        if marker.exists():
            try:
                found = int(json.loads(marker.read_bytes())["format_version"])
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{marker} is damaged. Delete it and run again.") from None
            require_format(found, FORMAT_VERSION, self.root)
            return
        self.root.mkdir(parents=True, exist_ok=True)
        marker.write_text(json.dumps({"format_version": FORMAT_VERSION}))

"""From a trained model to a SavedModel. It is apart from training, so decoding can change alone."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import Config, DecodeSettings, ExportSettings
from keras_transformer.errors import InputError
from keras_transformer.export.trained import add_ctranslate2, export_again, export_trained
from keras_transformer.inference.loading import inherited_fields
from keras_transformer.registry.integrity import copy_model, find_damage
from keras_transformer.registry.manifest import (
    CTRANSLATE2_FOLDER,
    extra_asset,
    read_manifest,
    write_manifest,
)
from keras_transformer.tasks import TASKS


class ExportPlan(BaseModel):
    """The part of a config that an export depends on. The Exporter takes it as JSON."""

    task: str = "translation"
    languages: Languages | None = None
    decode: DecodeSettings = DecodeSettings()
    quantize: str | None = None
    ctranslate2: str | None = None

    @classmethod
    def of(cls, config: Config) -> "ExportPlan":
        languages = {
            "source_language": config.decode.source_language or config.data.source,
            "target_language": config.decode.target_language or config.data.target,
        }
        return cls(
            task=config.task,
            languages=config.data.languages,
            decode=config.decode.model_copy(update=languages),
            quantize=config.export.quantize,
            ctranslate2=config.export.ctranslate2,
        )


def export_model(trained: Path, plan: ExportPlan, base: Path | None, output: Path) -> str:
    """Gives a summary."""
    languages = plan.languages.manifest_fields() if plan.languages else {}
    decode, manifest = plan.decode, languages | inherited_fields(base)
    export_trained(trained, decode, output, TASKS[plan.task], plan.quantize, **manifest)
    kind = f"SavedModel in {plan.quantize}" if plan.quantize else "SavedModel"
    summary = f"{kind} with beam {decode.beam_size}, length penalty {decode.length_penalty:g}"
    if not plan.ctranslate2:
        return summary
    add_ctranslate2(output, plan.ctranslate2)
    return f"{summary}, and CTranslate2 in {plan.ctranslate2}"


def copy_candidate(model: Path, languages: Languages, wanted: ExportSettings, output: Path) -> str:
    """For a model that was made elsewhere. What another run said of it is left behind."""
    if damage := find_damage(model):
        raise InputError(damage)
    manifest = read_manifest(model)
    if wanted.quantize and not manifest.quantization:
        export_again(model, output, wanted.quantize)
        manifest = read_manifest(output)
    else:
        copy_model(model, output)
    write_manifest(output, **languages.manifest_fields() | manifest.export_fields())
    if wanted.ctranslate2 and wanted.ctranslate2 != manifest.ctranslate2:
        shutil.rmtree(extra_asset(output, CTRANSLATE2_FOLDER), ignore_errors=True)
        add_ctranslate2(output, wanted.ctranslate2)
    return f"model {str(manifest.model_id)[:12]} from {model}"

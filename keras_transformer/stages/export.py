"""From a trained model to a SavedModel. It is apart from training, so decoding can change alone."""

from pathlib import Path

from pydantic import BaseModel

from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import Config, DecodeSettings
from keras_transformer.export.trained import add_ctranslate2, export_trained
from keras_transformer.inference.loading import inherited_fields
from keras_transformer.tasks import TASKS


class ExportPlan(BaseModel):
    """The part of a config that an export depends on. The Exporter takes it as JSON."""

    task: str
    languages: Languages
    decode: DecodeSettings
    ctranslate2: str | None

    @classmethod
    def of(cls, config: Config) -> "ExportPlan":
        language = config.decode.source_language or config.data.source
        return cls(
            task=config.task,
            languages=config.data.languages,
            decode=config.decode.model_copy(update={"source_language": language}),
            ctranslate2=config.export.ctranslate2,
        )


def export_model(trained: Path, plan: ExportPlan, base: Path | None, output: Path) -> str:
    """Gives a summary."""
    decode, manifest = plan.decode, plan.languages.manifest_fields() | inherited_fields(base)
    export_trained(trained, decode, output, TASKS[plan.task], **manifest)
    summary = f"SavedModel with beam {decode.beam_size}, length penalty {decode.length_penalty:g}"
    if not plan.ctranslate2:
        return summary
    add_ctranslate2(output, plan.ctranslate2)
    return f"{summary}, and CTranslate2 in {plan.ctranslate2}"

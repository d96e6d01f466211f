"""`keras-transformer bulk`"""

import contextlib
import os
import tempfile
from pathlib import Path

import click

from keras_transformer.cli.options import BAD_INPUT, INPUT_NAME, OUTPUT_NAME, Command, model_option
from keras_transformer.cli.screen import open_screen
from keras_transformer.config.settings import PipelineSettings
from keras_transformer.errors import require_extra
from keras_transformer.inference.loading import ENGINES
from keras_transformer.stages.bulk import BulkJob, describe_record


@click.command(cls=Command)
@model_option
@click.option(
    "--input",
    "pattern",
    metavar="PATH",
    required=True,
    type=INPUT_NAME,
    help="Files of lines, or JSON Lines if named .jsonl. It may have a *, in quotes.",
)
@click.option(
    "--output",
    metavar="DIR",
    required=True,
    type=OUTPUT_NAME,
    help="A new folder or address, or that of this job if it was stopped.",
)
@click.option("--engine", type=click.Choice(list(ENGINES)), show_default="the model's format")
@click.option(
    "--field", metavar="KEY", default="text", show_default=True, help="Of the text in JSON Lines."
)
@click.option(
    "--beam-option",
    "beam_options",
    metavar="OPTION",
    multiple=True,
    help="As in --beam-option=--direct_num_workers=2. May be repeated.",
)
def bulk(
    model: Path,
    pattern: str,
    output: Path,
    engine: str | None,
    field: str,
    beam_options: tuple[str, ...],
) -> None:
    """Translate large files with Beam, into numbered parts.

    A line that cannot be translated gets an empty translation, a note, and exit status 2.
    """
    require_extra("pipeline", "tfx")
    job = BulkJob(model, os.path.expanduser(pattern), output, engine, field)
    descriptor, log = tempfile.mkstemp(prefix="bulk-", suffix=".log")  # It stays after a failure.
    os.close(descriptor)
    with open_screen(Path(log)) as screen:
        with screen.stage("translate") as stage:
            import apache_beam as beam

            from components.translate_shards import translate_in_bulk
            from pipeline.beam_options import BEAM_OPTIONS, require_known_beam_options

            require_known_beam_options(
                PipelineSettings(beam_options=[*beam_options]), "--beam-option"
            )
            record = translate_in_bulk(job, beam.Pipeline(argv=[*BEAM_OPTIONS, *beam_options]))
            stage.summary = describe_record(record)
        noted = " The notes beside them name those lines." * bool(record.errors or record.warnings)
        screen.say(f"The parts are in {output}.{noted}")
    with contextlib.suppress(OSError):
        os.unlink(log)
    if record.errors:
        raise click.exceptions.Exit(BAD_INPUT)

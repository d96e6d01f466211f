"""`keras-transformer release`"""

from pathlib import Path

import click

from keras_transformer.cli.options import MODEL, Command, job_options, pass_job
from keras_transformer.errors import require_extra
from pipeline.local_runner import run_job


@click.command(cls=Command, params=job_options())
@click.option(
    "--model",
    "candidate",
    metavar="PATH",
    required=True,
    type=MODEL,
    help="A SavedModel, as from `Translator.export`, `train` or `import`, or a work folder.",
)
def release(candidate: Path, **options: object) -> None:
    """Gate and release a model that was made elsewhere, on the config's validation sets."""
    require_extra("pipeline", "tfx")
    pass_job(run_job)(candidate=candidate, **options)

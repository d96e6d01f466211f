"""`keras-transformer compile`"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from keras_transformer.cli.options import OUTPUT, WORK_FOLDER, Command, config_options
from keras_transformer.cli.screen import silenced
from keras_transformer.config.settings import Config
from keras_transformer.errors import InputError, require_extra
from keras_transformer.stages.job import checked_config, read_config, require_no_wildcard
from keras_transformer.stages.unused_settings import without_settings_unused_by
from keras_transformer.storage.files import is_remote
from keras_transformer.storage.ownership import not_ours
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis.corpus import synthetic_corpora
from keras_transformer.text.user_text import printable
from pipeline.cluster.resources import Resources

VERTEX_MOUNTS = ["/gcs"]


@click.command(cls=Command, params=config_options())
@click.option("--image", metavar="NAME", required=True, help="Built from the project's Dockerfile.")
@click.option(
    "--workdir", metavar="DIR", type=WORK_FOLDER, required=True, help="As every container sees it."
)
@click.option(
    "--volume",
    "volumes",
    type=(str, str),
    metavar="CLAIM PATH",
    multiple=True,
    help="On Kubeflow, mount a persistent volume claim in every container. May be repeated.",
)
@click.option(
    "--resources",
    type=(str, str),
    metavar="STEP KEY=VALUE,...",
    multiple=True,
    help="As in Trainer cpu=8,memory=32,gpus=1. Memory is in GB. May be repeated.",
)
@click.option(
    "--output",
    metavar="FILE",
    type=OUTPUT,
    default="pipeline.yaml",
    show_default=True,
)
def compile_command(
    config: str,
    data: str | None,
    changes: tuple[str, ...],
    image: str,
    workdir: str,
    volumes: tuple[tuple[str, str], ...],
    resources: tuple[tuple[str, str], ...],
    output: Path,
) -> None:
    """Write the pipeline for Kubeflow Pipelines or Vertex AI."""
    require_extra("pipeline", "tfx")
    settings, sources = read_config(config, data, changes)
    checked = checked_config(without_settings_unused_by(settings, sources, "compile"), sources)
    if checked.train.incremental:
        raise InputError(
            "train.incremental chooses its base model as a run begins, and a compiled pipeline "
            "cannot. Schedule `keras-transformer run`."
        )
    if not image.strip():
        raise InputError("--image is empty.")
    asked = {step: Resources.parse(step, text) for step, text in resources}
    if len(asked) < len(resources):
        raise InputError("--resources names a step twice. Join its keys with commas.")
    _require_shared(workdir, checked, volumes)
    require_no_wildcard(Path(workdir))
    _require_portable(checked)
    with silenced():
        from pipeline.beam_options import require_known_beam_options
        from pipeline.cluster.spec import STEP_COMMAND, compile_spec

        require_known_beam_options(checked.pipeline)
        folder = Workdir(Path(workdir), checked.places)
        spec = compile_spec(Path(config).stem, checked, folder, image, volumes, asked)
    if output.is_file() and STEP_COMMAND[-1].encode() not in output.read_bytes():
        raise not_ours(output)
    output.write_text(spec)
    click.echo(printable(f"Wrote {output}."))


def _require_shared(workdir: str, config: Config, volumes: Sequence[tuple[str, str]]) -> None:
    """Otherwise a release would vanish with its container."""
    paths = [path for _, path in volumes]
    for claim, path in volumes:
        if not (claim and os.path.isabs(path)) or paths.count(path) > 1:
            raise InputError(f"--volume {claim} {path}: give a claim, and a full path of its own.")
    places = {"pipeline.root": config.pipeline.root, "release.directory": config.release.directory}
    for setting, place in places.items():
        name, place = (f"{setting} =", place) if place else ("--workdir", workdir)
        folder = Path(os.path.normpath(place))
        if not (is_remote(place) or any(map(folder.is_relative_to, paths or VERTEX_MOUNTS))):
            raise InputError(
                f"{name} {place} must be on a --volume, unless pipeline.root and release.directory "
                "are in a bucket. Vertex AI mounts gs://BUCKET at /gcs/BUCKET."
            )


def _require_portable(config: Config) -> None:
    paths = {f"gate.sets.{name}.path": each.path for name, each in config.gate.sets.items()}
    paths |= {f"data.corpora.{name}.path": each.path for name, each in config.data.corpora.items()}
    texts = [
        (f"{c.name}.text", c.locate(name)) for c in synthetic_corpora(config) for name in c.text
    ]
    for setting, path in [("data.dir", config.data.dir), *paths.items(), *texts]:
        if path is not None and not (is_remote(path) or os.path.isabs(path)):
            raise InputError(f"{setting} = {path} must be a full path in the containers, or a URL.")
    if "{{$" in config.model_dump_json():
        raise InputError("A setting holds {{$, which the platform would read as a placeholder.")

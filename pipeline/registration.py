"""Makes a registered pipeline remember its config. TFX itself keeps only the path of a script."""

import os
from pathlib import Path

import click

from keras_transformer.config.loading import recipe_names
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.checksums import fingerprint

_SCRIPT = """\
# Written by `tfx pipeline create`, and run by `tfx run create --pipeline_name`.
import os

from keras_transformer.cli.main import main

if __name__ == "__main__":
    os.chdir({folder!a})
    main({arguments!a}, "keras-transformer")
"""


def remember_config() -> None:
    """While TFX's command line registers this runner, has it record a script in its place."""
    context = click.get_current_context(silent=True)
    flags = getattr(context and context.obj, "flags_dict", {})
    if "pipeline_dsl_path" not in flags:
        return
    config = os.environ.get("KERAS_TRANSFORMER_CONFIG")
    if config and config not in recipe_names():
        config = os.path.abspath(config)
    arguments = ["run", *(["--config", config] if config else [])]
    script = _SCRIPT.format(folder=os.getcwd(), arguments=arguments)
    path = Path.home() / "tfx/keras_transformer" / f"run_{fingerprint(script)[:12]}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, script.encode())
    flags["pipeline_dsl_path"] = str(path)

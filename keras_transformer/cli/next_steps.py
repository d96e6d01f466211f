"""The commands that a finished run suggests, written so that they can be pasted."""

import os
import shutil
import sys
from pathlib import Path

from keras_transformer.cli.screen import Screen
from keras_transformer.workdir import Workdir


def show_next_steps(screen: Screen, workdir: Workdir, model: Path | None) -> None:
    screen.show_command("TensorBoard", program("tensorboard"), "--logdir", workdir.tensorboard)
    if model is not None:
        screen.show_command(
            "Translate", program("keras-transformer"), "translate", "--model", model
        )
        screen.show_command("Serve", program("keras-transformer"), "serve", "--model", model)


def program(name: str) -> str:
    """Its path, unless this environment is active: `make run` activates none."""
    installed = Path(sys.executable).with_name(name)
    if not installed.exists() or shutil.which(name) == str(installed):
        return name
    return os.path.relpath(installed) if installed.is_relative_to(Path.cwd()) else str(installed)

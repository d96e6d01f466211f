"""What a run shows: a line for each stage, and a bar while it trains or translates.

All else goes to the log. Much of that is written by C++ straight to the file descriptors, so those
are what is redirected.
"""

import contextlib
import errno
import gc
import logging
import os
import shlex
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from keras_transformer.config.settings import DataSettings
from keras_transformer.errors import InputError, ServingError, StoreError
from keras_transformer.storage.mirror import location_of
from keras_transformer.storage.workdir import Workdir
from keras_transformer.text.user_text import printable

LABEL_WIDTH = 11
# Without a terminal there is no bar, so training prints this many lines instead.
PROGRESS_LINES = 10
FULL_DISK_BYTES = 2**20
_NO_SPACE = os.strerror(errno.ENOSPC)
MARKS = {"done": ("✓ ", "green"), "refused": ("✗ ", "red"), "skipped": ("- ", "dim")}

MAX_CHARACTERS = 300


@dataclass
class Stage:
    label: str
    summary: str = ""
    outcome: str = "done"  # One of MARKS.


class Screen(logging.Handler):
    """It is a log handler, because that is how training reports from inside TFX's Trainer."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._live = Live()
        self._spinner = Spinner("dots")
        self._label = ""
        self._lines_printed = 0

    def fileno(self) -> int:
        return self._console.file.fileno()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def show(self, table: Table) -> None:
        self._console.print(table)

    def warn(self, *warnings: str) -> None:
        for warning in filter(None, warnings):
            self.say(f"Warning: {warning}", "yellow")

    def show_command(self, purpose: str, *words: object) -> None:
        self.say(f"  {purpose:<{LABEL_WIDTH}}  {shlex.join(map(str, words))}")

    @contextlib.contextmanager
    def waiting(self, label: str) -> Iterator[None]:
        self._label = f"{label:<{LABEL_WIDTH}}"
        self._spinner.update(text=self._label)
        self._live = Live(
            self._spinner,
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
        )
        with self._live if self._console.is_terminal else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def stage(self, label: str) -> Iterator[Stage]:
        stage, began = Stage(label), time.monotonic()
        self._lines_printed = 0
        with self.waiting(label):
            yield stage
        minutes, seconds = divmod(round(time.monotonic() - began), 60)
        line = Text.assemble(
            MARKS[stage.outcome],
            f"{label:<{LABEL_WIDTH}}{printable(stage.summary)}",
            (f"  {minutes}:{seconds:02d}", "dim"),
        )
        self._console.print(line, soft_wrap=True)

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "shown", False) and record.levelno >= logging.WARNING:
            self.warn(record.getMessage())
        elif getattr(record, "shown", False):
            self.say(f"  {self._label}{record.getMessage()}", "dim")
        if (progress := getattr(record, "progress", None)) is None:
            return
        if self._console.is_terminal:
            row, text = Table.grid(padding=(0, 1)), Text(str(progress), no_wrap=True)
            room = self._console.width - LABEL_WIDTH - len(text) - 3
            bar = ProgressBar(progress.max_steps, progress.step, width=min(room, 20))
            self._spinner.update(text=self._label[:-1])
            row.add_row(self._spinner, *([bar] if room > 0 else []), text)
            self._live.update(row)
        elif (due := progress.step * PROGRESS_LINES // progress.max_steps) > self._lines_printed:
            self._lines_printed = due
            self.say(f"  {self._label}{progress}")


@contextlib.contextmanager
def open_screen(log: Path) -> Iterator[Screen]:
    root = logging.getLogger()
    with output_to(log) as terminal:
        screen = Screen(Console(file=terminal))
        logging.basicConfig(
            level=logging.INFO,
            format="%(asctime)s %(levelname)s %(name)s: %(message)s",
            handlers=[logging.StreamHandler(), screen],
            force=True,
        )
        logging.getLogger("apache_beam.typehints").setLevel(logging.WARNING)
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield screen
        except click.exceptions.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            root.exception("The run stopped.")
            _clear_frames(error)
            raise as_one_line(error, log) from None
        finally:
            signal.signal(signal.SIGTERM, usual)
            root.removeHandler(screen)
            # An input pipeline that outlives the interpreter complains on the terminal.
            gc.collect()


def _clear_frames(error: BaseException | None) -> None:
    while error:
        traceback.clear_frames(error.__traceback__)
        error.__traceback__ = None  # Its frames lead to those that Keras filtered out of it.
        error = error.__context__


def as_one_line(error: BaseException, log: Path) -> Exception:
    if isinstance(error, InputError | ServingError | StoreError):
        return error
    # Beam wraps one that reaches a transform.
    if isinstance(error, KeyboardInterrupt) or str(error).startswith("KeyboardInterrupt"):
        return click.ClickException(
            "Interrupted. The same command, less any --no-cache, goes on from where it stopped."
        )
    # TensorFlow and SQLite have errors of their own for it, and the log has no room to say more.
    if shutil.disk_usage(log).free < FULL_DISK_BYTES or _NO_SPACE in str(error):
        return click.ClickException(
            printable(f"The disk is full. Make room for {log.parent}, and run the command again.")
        )
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return click.ClickException(
        printable(f"{type(error).__name__}: {cause}. The traceback is in {log}.")
    )


@contextlib.contextmanager
def output_to(path: Path) -> Iterator[TextIO]:
    """Appends all standard output and error to `path`. Yields the real standard output."""
    with path.open("ab") as log, open(os.dup(1), "w", encoding="utf-8") as terminal:
        real_error = os.dup(2)
        _redirect(log.fileno(), log.fileno())
        try:
            yield terminal
        finally:
            # What a full disk did not take is still buffered, and must not reach the terminal.
            with open(os.devnull, "wb") as nowhere:
                _redirect(nowhere.fileno(), nowhere.fileno())
            _redirect(terminal.fileno(), real_error)
            os.close(real_error)


def silenced() -> contextlib.AbstractContextManager[TextIO]:
    """For importing TensorFlow and loading a model, where failures arrive as exceptions."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    return output_to(Path(os.devnull))


def _redirect(output: int, error: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):  # Restore the terminal even if the disk is full.
            stream.flush()
    os.dup2(output, 1)
    os.dup2(error, 2)


def show_next_steps(screen: Screen, workdir: Workdir, model: Path | None) -> None:
    if workdir.tensorboard.exists():
        screen.show_command(
            "TensorBoard", program("tensorboard"), "--logdir", location_of(workdir.tensorboard)
        )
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


def sample_lines(data: DataSettings, source: str, target: str) -> list[str]:
    languages = data.source, data.target
    width = max(map(len, languages))
    return [
        f"  {language:<{width}}  {text[:MAX_CHARACTERS]}{'…' * (len(text) > MAX_CHARACTERS)}"
        for language, text in zip(languages, (source, target), strict=True)
    ]

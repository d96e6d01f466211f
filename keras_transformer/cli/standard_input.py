"""Reading standard input in batches of lines, and showing how far a command has come in it."""

import contextlib
import io
import itertools
import os
import stat
import sys
from collections.abc import Callable, Iterator
from typing import cast

from rich import progress
from rich.console import Console

from keras_transformer.documents.detection import advice_for
from keras_transformer.errors import InputError
from keras_transformer.inference.signature import BATCH_ROWS, MAX_ROW_BYTES

STDIN = "standard input"
_READ_BYTES = 2**16


def standard_input() -> io.BufferedIOBase:
    if sys.stdin is None:
        raise InputError("Standard input is closed. Send it the text, as with < FILE.")
    stdin = cast(io.BufferedIOBase, sys.stdin.buffer)
    if _size(stdin) is not None and os.path.sameopenfile(stdin.fileno(), 1):
        raise InputError("Standard input and output are one file. Write to another.")
    return stdin


def first_block(stream: io.BufferedIOBase) -> bytes:
    """What has arrived so far. It refuses a whole file that only `--format` can translate."""
    if advice := advice_for(block := stream.read1(_READ_BYTES)):
        raise InputError(f"Standard input is not lines of text. {advice}")
    return block


def line_batches(stream: io.BufferedIOBase, begun: bytes = b"") -> Iterator[list[bytes]]:
    """Never waits for more than one line, so a program can write a line and read its answer.

    `begun` was read from the stream before.
    """
    unfinished, later = b"", iter(lambda: stream.read1(_READ_BYTES), b"")
    for block in itertools.chain([begun], later):
        *lines, unfinished = (unfinished + block).split(b"\n")
        unfinished = unfinished[: MAX_ROW_BYTES + 1]  # It is refused all the same.
        for start in range(0, len(lines), BATCH_ROWS):
            yield lines[start : start + BATCH_ROWS]
    if unfinished:
        yield [unfinished]


def progress_bar(
    stream: io.BufferedIOBase, shown: bool
) -> contextlib.AbstractContextManager[Callable[[list[bytes]], None]]:
    """Yields a function to call with each finished batch. Only a file has a known end."""
    return bytes_bar(_size(stream) if shown else None, shown)


@contextlib.contextmanager
def bytes_bar(size: int | None, shown: bool) -> Iterator[Callable[[list[bytes]], None]]:
    """The same, for lines that are `size` bytes in all."""
    columns: list[str | progress.ProgressColumn] = [
        progress.BarColumn(),
        "{task.fields[lines]:,} lines",
        progress.TimeElapsedColumn(),
    ]
    if size:
        columns += [progress.TaskProgressColumn(), progress.TimeRemainingColumn()]
    bar = progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task, done = bar.add_task("", total=size, lines=0), 0

    def advance(lines: list[bytes]) -> None:
        nonlocal done
        done += len(lines)
        bar.update(task, advance=sum(len(line) + 1 for line in lines), lines=done)

    with bar if shown else contextlib.nullcontext():
        yield advance


def _size(stream: io.BufferedIOBase) -> int | None:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status.st_size
    return None

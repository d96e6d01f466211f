"""The pairs that were dropped: how many, and a CSV file that each worker writes a part of."""

import contextlib
import csv
import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path

from keras_transformer.config.settings import SYNTHETIC_NAMES
from keras_transformer.data.reading.rows import Row
from keras_transformer.storage.atomic import atomic_file

_FOLDER = "rejects"
_HEADER = "reason,file,line,source,target\r\n"
# A spreadsheet computes a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}


@contextlib.contextmanager
def rejects_part(output: Path, name: str) -> Iterator[Callable[[str, str, Row], None]]:
    """Opens one worker's part. Yields a function that writes a reason, a file's name and a row."""
    (output / _FOLDER).mkdir(parents=True, exist_ok=True)
    with (output / _FOLDER / f"{name}.csv").open(
        "w", encoding="utf-8", errors="replace", newline=""
    ) as file:
        # All in quotes, so that a spreadsheet that expects semicolons cuts no cell in two.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)

        def reject(reason: str, path: str, row: Row) -> None:
            writer.writerow(
                [
                    reason,
                    _escape_formula(path),
                    row.line,
                    _escape_formula(row.source),
                    _escape_formula(row.target),
                ]
            )

        yield reject


def folders_with_rejects(examples: Path) -> list[Path]:
    return [examples, *(examples / name for name in SYNTHETIC_NAMES)]


def join_rejects(outputs: Iterable[Path], destination: Path) -> None:
    with atomic_file(destination) as joined:
        joined.write(_HEADER.encode("utf-8-sig"))  # Without the mark, Excel misreads UTF-8.
        for part in _parts(outputs):
            with part.open("rb") as file:
                shutil.copyfileobj(file, joined)


def first_rejects(
    outputs: Iterable[Path], wanted: Mapping[str, int]
) -> dict[str, list[tuple[str, Row]]]:
    """The first rows with their files, as many for each reason as `wanted` says."""
    found: dict[str, list[tuple[str, Row]]] = {reason: [] for reason in wanted}
    missing = sum(wanted.values())
    with contextlib.closing(_read_rejects(outputs)) as rejects:
        for reason, path, line, source, target in rejects:
            if len(found[reason]) < wanted[reason]:
                found[reason].append((path, Row(source, target, int(line))))
                if not (missing := missing - 1):
                    break
    return found


def _read_rejects(outputs: Iterable[Path]) -> Generator[list[str], None, None]:
    usual = csv.field_size_limit(sys.maxsize)  # A pair may be here for its very length.
    try:
        for part in _parts(outputs):
            with part.open(encoding="utf-8", newline="") as file:
                yield from ([cell.removeprefix("'") for cell in row] for row in csv.reader(file))
    finally:
        csv.field_size_limit(usual)


def _parts(outputs: Iterable[Path]) -> list[Path]:
    return [part for output in outputs for part in sorted(output.glob(f"{_FOLDER}/*.csv"))]


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def dropped(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts of dropped pairs by reason, the commonest first."""
    by_size = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return {reason: count for reason, count in by_size if count and reason not in _SPLITS}


def describe_dropped(counts: Mapping[str, int]) -> str:
    reasons = dropped(counts)
    listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    return f"{sum(reasons.values()):,} of {sum(counts.values()):,} dropped ({listed})"


def describe_counts(counts: Mapping[str, int]) -> str:
    kept = ", ".join(f"{counts[key]:,} {name}" for key, name in _SPLITS.items() if counts.get(key))
    return with_dropped(f"{kept or 'no'} pairs", counts)


def with_dropped(kept: str, counts: Mapping[str, int]) -> str:
    """A stage's summary: what it kept, and then what it dropped, if anything."""
    return f"{kept}; {describe_dropped(counts)}" if dropped(counts) else kept

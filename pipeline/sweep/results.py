"""A sweep's figures: a table on the screen, a CSV file, and TensorBoard's HParams view."""

import contextlib
import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from components.score_model import read_translations
from keras_transformer.cli.screen import Screen, program
from keras_transformer.evaluation.metric import EvaluationSet, MetricChoice
from keras_transformer.evaluation.scored_set import limit_for_bootstrap, score_rows
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.ownership import remove_own
from keras_transformer.storage.workdir import Workdir
from keras_transformer.tasks import TASKS
from keras_transformer.training.tensorboard_runs import log_hparams
from pipeline.sweep.grid import BASELINE, Variation
from pipeline.sweep.trial import Trial


class Results:
    """The files are up to date after each variation, and keep the rows of earlier sweeps."""

    def __init__(self, variations: Sequence[Variation], workdir: Workdir, grid: str) -> None:
        self._csv = workdir.sweeps / f"{grid}.csv"
        self._tensorboard = workdir.sweeps / grid
        self._varied = sorted({key for variation in variations for key in variation.changes})
        config = variations[0].config
        self._task, self._choice = TASKS[config.task], MetricChoice.of(config.gate, config.data)
        metric = self._task.metrics(self._choice)[0]
        # Each figure, with its heading and its format on the screen.
        self._columns = {
            "parameters": ("parameters", ","),
            "perplexity": ("perplexity", ".2f"),
            metric.key: (metric.name, ".2f"),
            "margin": ("± 95%", ".2f"),
            "p_value": ("p", ".3f"),
            "training_seconds": ("seconds", ",.0f"),
        }
        self._rows: list[dict[str, Any]] = []
        self._earlier: dict[str, dict[str, Any]] = {}  # By variation.
        self._baseline: Path | None = None

    @property
    def failures(self) -> list[str]:
        return [row["variation"] for row in self._rows if "error" in row]

    def add(self, variation: Variation, trial: Trial | str) -> None:
        changes = ", ".join(f"{key} = {value}" for key, value in variation.changes.items())
        row: dict[str, Any] = {"variation": variation.name, "changes": changes}
        figures = {} if isinstance(trial, str) else self._figures(trial)
        if variation.name == BASELINE:
            self._take_up_earlier(figures)
        folder = self._tensorboard / variation.name
        remove_own(folder, ["events.out.tfevents.*"])
        if isinstance(trial, str):
            row["error"] = f"Failed: {trial}"  # So that no cell starts as a formula does.
        else:
            row |= figures
            settings = {key: variation.config.setting(key) for key in self._varied}
            log_hparams(folder, variation.name, settings, figures)
            if variation.name == BASELINE:
                self._baseline = trial.scored
        self._rows.append(row)
        self._write_csv()

    def show(self, screen: Screen) -> None:
        headings = (Column(heading, justify="right") for heading, _ in self._columns.values())
        table = Table(Column("variation", overflow="fold"), *headings, box=None, pad_edge=False)
        for row in self._rows:
            cells = [
                format(row[key], style) if key in row else ""
                for key, (_, style) in self._columns.items()
            ]
            table.add_row(row["variation"], *(["failed"] if "error" in row else cells))
        screen.show(table)
        screen.say("On validation. p is against the baseline, by a paired bootstrap.", "dim")
        screen.say()
        screen.say(f"The table is in {self._csv}.")
        screen.show_command("TensorBoard", program("tensorboard"), "--logdir", self._tensorboard)

    def _figures(self, trial: Trial) -> dict[str, float]:
        rows = read_translations(trial.scored)
        theirs = read_translations(self._baseline) if self._baseline else rows
        baseline, outputs = (
            [row.scored_text for row in limit_for_bootstrap(each)] for each in (theirs, rows)
        )
        data = EvaluationSet.of(limit_for_bootstrap(rows))
        metric = self._task.metrics(self._choice, data.references[0])[0]
        resampled = metric.resample(baseline, outputs, data)
        return {
            "parameters": trial.training.parameters,
            "perplexity": trial.training.perplexity,
            metric.key: score_rows(rows, metric),
            "margin": resampled.margins[1],
            **({"p_value": resampled.p_value} if self._baseline else {}),
            "training_seconds": trial.training.seconds,
        }

    def _take_up_earlier(self, baseline: dict[str, float]) -> None:
        """A table with another baseline, or that was edited, is set aside under a number."""
        if not self._csv.exists():
            return
        with self._csv.open(encoding="utf-8", errors="replace", newline="") as file:
            reader = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
            with contextlib.suppress(ValueError, csv.Error):
                if reader.fieldnames == self._csv_columns:
                    self._earlier = {row["variation"]: _as_written(row) for row in reader}
        before = self._earlier.get(BASELINE, {})
        compared = baseline.keys() - {"training_seconds"}
        if compared and all(before.get(key) == baseline[key] for key in compared):
            return
        self._earlier = {}
        names = (f"{self._tensorboard}-{number}" for number in itertools.count(1))
        name = next(n for n in names if not (Path(n).exists() or Path(f"{n}.csv").exists()))
        self._csv.rename(f"{name}.csv")
        if self._tensorboard.exists():
            self._tensorboard.rename(name)

    @property
    def _csv_columns(self) -> list[str]:
        return ["variation", "changes", *self._columns, "error"]

    def _write_csv(self) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, self._csv_columns, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows((self._earlier | {row["variation"]: row for row in self._rows}).values())
        self._csv.parent.mkdir(exist_ok=True)
        write_atomically(self._csv, table.getvalue().encode(errors="replace"))


def _as_written(row: dict[str, Any]) -> dict[str, Any]:
    """The reader makes every number a float."""
    return row | {"parameters": int(row["parameters"])} if row["parameters"] else row

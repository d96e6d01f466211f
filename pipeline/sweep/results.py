"""A sweep's figures: a table on the screen, a CSV file, and TensorBoard's HParams view."""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from components.score_model import read_translations
from keras_transformer.evaluation.metric import EvaluationSet, MetricChoice
from keras_transformer.evaluation.scored_set import evenly_spaced, score_rows
from keras_transformer.screen import Screen, program
from keras_transformer.tasks import TASKS
from keras_transformer.training.tensorboard_runs import log_hparams
from keras_transformer.workdir import Workdir
from pipeline.sweep.grid import BASELINE, Variation
from pipeline.sweep.trial import Trial


class Results:
    """The files are up to date after each variation."""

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
        self._baseline: Path | None = None

    @property
    def failures(self) -> list[str]:
        return [row["variation"] for row in self._rows if "error" in row]

    def add(self, variation: Variation, trial: Trial | str) -> None:
        changes = ", ".join(f"{key} = {value}" for key, value in variation.changes.items())
        row: dict[str, Any] = {"variation": variation.name, "changes": changes}
        folder = self._tensorboard / variation.name
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(trial, str):
            row["error"] = f"Failed: {trial}"  # So that no cell starts as a formula does.
        else:
            figures = self._figures(trial)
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
            [row.written for row in evenly_spaced(each)] for each in (theirs, rows)
        )
        data = EvaluationSet.of(evenly_spaced(rows))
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

    def _write_csv(self) -> None:
        self._csv.parent.mkdir(exist_ok=True)
        with self._csv.open("w", encoding="utf-8", errors="replace", newline="") as file:
            columns = ["variation", "changes", *self._columns, "error"]
            writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
            writer.writeheader()
            writer.writerows(self._rows)

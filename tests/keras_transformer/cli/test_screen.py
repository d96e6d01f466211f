import io
import logging

import click
import pytest
from rich.console import Console

from keras_transformer.cli.screen import Screen, open_screen, sample_lines
from keras_transformer.config.settings import DataSettings
from keras_transformer.training.reporter import TrainingProgress


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyboardInterrupt(), "goes on from where it stopped"),
        (OSError(28, "No space left on device"), "The disk is full"),
        (OSError(5, "Input/output error"), "Input/output error. The traceback is in"),
    ],
)
def test_a_stopped_run_ends_in_one_line(tmp_path, monkeypatch, error, message):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    with pytest.raises(click.ClickException, match=message) as stop, open_screen(tmp_path / "log"):
        raise error
    assert stop.value.exit_code == 1


@pytest.mark.parametrize("width", [60, 80, 120])
def test_progress_stays_on_one_line(width):
    console = Console(file=io.StringIO(), width=width, force_terminal=True)
    screen, progress = Screen(console), TrainingProgress(2400, 4000, 2.91, 7400, 900, "BLEU", 31.2)
    with screen.waiting("train"):
        screen.emit(logging.makeLogRecord({"progress": progress}))
        (line,) = console.render_lines(screen._live.renderable)
    assert "2,400/4,000" in "".join(segment.text for segment in line)


def test_the_sides_line_up_and_a_long_one_is_cut():
    lines = sample_lines(
        DataSettings(dir="corpus", source="en", target="trees"), "A dog", "(" * 301
    )
    assert lines == ["  en     A dog", f"  trees  {'(' * 300}…"]

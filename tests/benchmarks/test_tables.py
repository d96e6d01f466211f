import importlib
from pathlib import Path

import pytest

from benchmarks.race import Result, print_training, spread

REFERENCE = Path(__file__).parents[2] / "docs/reference"


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("accelerator", "BLEU_COLUMNS"),
        ("accelerator", "SPEED_COLUMNS"),
        ("bulk", "COLUMNS"),
        ("decoding", "COLUMNS"),
        ("start_up", "COLUMNS"),
        ("gate", "COLUMNS"),
        ("heavy_requests", "COLUMNS"),
        ("load", "COLUMNS"),
        ("markup", "COLUMNS"),
        ("race", "TRAINING_COLUMNS"),
        ("real_text", "COLUMNS"),
        ("right_branching", "COLUMNS"),
        ("session_threads", "COLUMNS"),
        ("two_models", "COLUMNS"),
        ("why_self_attention.__main__", "COLUMNS"),
    ],
)
def test_the_manual_shows_the_columns_that_a_benchmark_prints(module, name):
    columns = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    pages = "".join((REFERENCE / page).read_text() for page in ("benchmarks.md", "results.md"))
    assert f"\n| {' | '.join(columns)} |\n" in pages


def test_a_ratio_is_the_median_of_each_rounds_own(capsys):
    ours, peer = Result([100, 400, 900], 1500), Result([50, 400, 300], 800)
    print_training("Training", {"ours": ours, "peer": peer})
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "| trainer | tokens a second | ratio | peak MB |",
        "|---|---|---|---|",
        "| ours | 400 (100-900) | 1.00 | 1,500 |",
        "| peer | 300 (50-400) | 2.00 | 800 |",
    ]


def test_a_range_whose_ends_look_the_same_is_left_out():
    assert spread([1.11, 1.12, 1.13], ".1f") == "1.1"

"""Times Table 1's layers, measures their path lengths, and shows what √d_k does."""

from collections.abc import Callable, Mapping
from pathlib import Path

import click
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.race import print_table
from keras_transformer.cli.screen import silenced

LENGTHS, USUAL_WIDTH = (16, 32, 64, 128, 256, 512, 1024, 2048, 4096), 256
WIDTHS, USUAL_LENGTH = (32, 64, 128, 256, 512, 1024), 256
PATH_LENGTHS = 16, 64, 128
KEY_WIDTHS = 4, 16, 64, 256, 1024
ATTENTION = "self-attention"
SHOWN_LENGTHS = 16, 256, 1024, 2048, 4096
COLUMNS = "layer", *(f"n = {n:,}" for n in SHOWN_LENGTHS), "layers to span 16, 64, 128"

Figures = Mapping[int, Mapping[str, float]]  # By size, and then by name.


@click.command(help=__doc__)
@click.argument("output", type=Path)
@click.option("--rounds", type=click.IntRange(1), default=7, show_default=True)
def main(output: Path, rounds: int) -> None:
    with silenced():
        import keras

        from benchmarks.why_self_attention import measurements
        from benchmarks.why_self_attention.layer_types import LAYER_TYPES as TYPES

        keras.utils.set_random_seed(1)
        by_length = {n: measurements.seconds(TYPES, n, USUAL_WIDTH, rounds) for n in LENGTHS}
        by_width = {d: measurements.seconds(TYPES, USUAL_LENGTH, d, rounds) for d in WIDTHS}
        paths = {name: [measurements.path(TYPES[name], n) for n in PATH_LENGTHS] for name in TYPES}
        gradients = {
            d_k: {
                name: measurements.softmax_gradients(d_k, scaled)
                for name, scaled in (("divided by √d_k", True), ("not divided", False))
            }
            for d_k in KEY_WIDTHS
        }

    rows = (
        (
            name,
            *(f"{by_length[n][name] / by_length[n][ATTENTION]:.2f}" for n in SHOWN_LENGTHS),
            ", ".join(str(layers) for layers, _ in paths[name]),
        )
        for name in TYPES
    )
    print_table(f"Time over self-attention's, at d = {USUAL_WIDTH}", COLUMNS, rows)

    figure = Figure(figsize=(12, 4), layout="constrained")
    length, width, softmax = figure.subplots(1, 3)
    _plot_times(length, by_length, lambda name, n: TYPES[name].work(n, USUAL_WIDTH))
    _plot_times(width, by_width, lambda name, d: TYPES[name].work(USUAL_LENGTH, d))
    length.set(xlabel=f"length n, at d = {USUAL_WIDTH}", ylabel="seconds; dashed: Table 1's growth")
    width.set(xlabel=f"width d, at n = {USUAL_LENGTH}")
    _plot(softmax, gradients)
    softmax.set(xlabel="d_k", ylabel="median gradient through the softmax")
    for axes in (length, softmax):
        axes.legend()
    figure.savefig(output)


def _plot(axes: Axes, figures: Figures) -> None:
    for name in next(iter(figures.values())):
        axes.loglog(list(figures), [row[name] for row in figures.values()], "o-", label=name)
    axes.set_xscale("log", base=2)
    axes.grid(alpha=0.3)


def _plot_times(axes: Axes, times: Figures, work: Callable[[str, int], int]) -> None:
    """Table 1 gives no constants, so each prediction meets its measurement at the largest size."""
    _plot(axes, times)
    axes.set_ylim(axes.get_ylim())
    largest = max(times)
    for number, (name, seconds) in enumerate(times[largest].items()):
        predicted = [seconds * work(name, size) / work(name, largest) for size in times]
        axes.plot(list(times), predicted, "--", color=f"C{number}", alpha=0.6)


if __name__ == "__main__":
    main()

"""Plots a run's validation BLEU against wall-clock time, from its TensorBoard events."""

from pathlib import Path

import click
from matplotlib.figure import Figure

from keras_transformer.cli.screen import silenced
from keras_transformer.storage.workdir import Workdir


def minutes_and_bleu(workdir: Workdir) -> tuple[list[float], list[float]]:
    """Of the newest training in the folder, counted from when it opened its event file."""
    with silenced():
        import tensorflow as tf

        path = max(workdir.tensorboard.glob("*/validation/events.*"), key=lambda p: p.name)
        first, *events = tf.compat.v1.train.summary_iterator(str(path))
    scores = {
        (event.wall_time - first.wall_time) / 60: float(tf.make_ndarray(value.tensor))
        for event in events
        for value in event.summary.value
        if value.tag == "bleu"
    }
    return list(scores), list(scores.values())


@click.command()
@click.argument("workdir", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=Path)
def main(workdir: Path, output: Path) -> None:
    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(*minutes_and_bleu(Workdir(workdir)), marker="o")
    axes.set(xlabel="minutes of training", ylabel="validation sacreBLEU, greedy", xlim=0)
    axes.set_title(workdir.name, parse_math=False)
    axes.grid(alpha=0.3)
    figure.savefig(output)


if __name__ == "__main__":
    main()

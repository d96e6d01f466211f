"""Training curves and attention maps, as addresses that hold the picture itself."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from keras_transformer.training.tensorboard_runs import Curve

_COLOURS = {"train": "#7d8896", "validation": "#1f5fbf"}
_INK, _GRID = "#4a5563", "#e3e7ec"


def draw_curves(curves: Mapping[str, Curve]) -> str:
    """`curves` are by `train` or `validation`."""
    figure = Figure(figsize=(3.6, 2.2))
    axes = figure.add_axes((0.18, 0.19, 0.79, 0.77))
    for run, curve in curves.items():
        marker = "o" if run == "validation" or len(curve) == 1 else None
        style = {"color": _COLOURS[run], "marker": marker, "markersize": 3.5, "linewidth": 1.4}
        axes.plot(list(curve), list(curve.values()), label=run, **style)  # type: ignore[arg-type]
    axes.set_xlim(left=0)
    axes.set_xlabel("step", color=_INK, fontsize=9, labelpad=2)
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5, integer=True))
    axes.tick_params(colors=_INK, labelsize=9, length=0)
    axes.grid(color=_GRID)
    axes.set_frame_on(False)
    if len(curves) > 1:
        axes.legend(frameon=False, fontsize=9, labelcolor=_INK)
    picture = io.BytesIO()
    with rc_context({"svg.hashsalt": "report"}):  # Else its ids are random.
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return _data_address("image/svg+xml", picture)


def draw_head(weights: NDArray[np.float32]) -> str:
    """One pixel for each weight. The page enlarges it, and writes the tokens beside it."""
    picture = io.BytesIO()
    imsave(picture, weights, 0, 1, "Blues", "png", metadata={"Software": ""})
    return _data_address("image/png", picture)


def _data_address(media_type: str, picture: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(picture.getvalue()).decode()}"

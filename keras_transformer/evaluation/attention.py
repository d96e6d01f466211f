"""Attention maps for one sentence pair, as in the paper's appendix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_transformer.errors import require_choice
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.model import Transformer
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["cross", "encoder", "decoder"]

MAX_READ_TOKENS = 256
MAX_DRAWN_TOKENS = 32
_IDEAL_DRAWN_TOKENS = 16
_CELL_INCHES = 0.13


class AttentionMaps(NamedTuple):
    """The arrays are [layers, heads, queries, keys], and each row adds up to 1."""

    source_tokens: list[str]
    target_tokens: list[str]
    encoder: NDArray[np.float32]  # Source tokens by source tokens.
    decoder: NDArray[np.float32]  # Predicted tokens by decoder inputs, from the start token.
    cross: NDArray[np.float32]  # Predicted tokens by source tokens.

    def labelled(self, kind: Kind) -> tuple[NDArray[np.float32], list[str], list[str]]:
        """One array, cropped to what a plot can show, with its row and column labels."""
        require_choice("kind", kind, get_args(Kind))
        rows = self.source_tokens if kind == "encoder" else self.target_tokens
        columns = ["<s>", *rows[:-1]] if kind == "decoder" else self.source_tokens
        drawn = slice(MAX_DRAWN_TOKENS)
        weights = {"cross": self.cross, "encoder": self.encoder, "decoder": self.decoder}[kind]
        return (
            weights[:, :, drawn, drawn],
            [*map(printable, rows[drawn])],
            [*map(printable, columns[drawn])],
        )

    def plot(self, kind: Kind = "cross") -> "Figure":
        """A matplotlib figure, with a row of maps for each layer and a column for each head.

        Args:
            kind: `"cross"`, `"encoder"` or `"decoder"`.
        """
        from matplotlib.figure import Figure

        weights, rows, columns = self.labelled(kind)
        layers, heads = weights.shape[:2]
        # One image with gaps between the maps. A subplot for each would take seconds.
        gaps = np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
        mosaic = np.block([list(layer) for layer in gaps])[:-1, :-1]
        height, width = np.array(mosaic.shape) * _CELL_INCHES + 1.4
        figure = Figure((width, height), dpi=80, layout="constrained")
        axes = figure.subplots()
        axes.imshow(mosaic, cmap="viridis", vmin=0, vmax=1, interpolation="nearest")
        for axis, names, count in ((axes.xaxis, columns, heads), (axes.yaxis, rows, layers)):
            labels = ([*names, ""] * count)[:-1]
            axis.set_ticks(range(len(labels)), labels, fontsize=8, parse_math=False)
        axes.tick_params(length=0)
        for label in axes.get_xticklabels():  # Anchored at its end, however wide a font makes it.
            label.set(rotation=90, rotation_mode="anchor", ha="right", va="center")
        axes.set(xlabel="heads, left to right", ylabel="layers, top to bottom", frame_on=False)
        return figure


def read_attention(
    model: Transformer, tokenizer: Tokenizer, source: str, target: str
) -> AttentionMaps:
    limit = min(model.config.position_limit or MAX_READ_TOKENS, MAX_READ_TOKENS)
    source_ids, target_ids = (ids[:limit] for ids in _encode(tokenizer, source, target))
    shifted = [tokenizer.special_ids.start, *target_ids[:-1]]
    inputs = ops.array([source_ids], "int32"), ops.array([shifted], "int32")
    encoder, decoder, cross = (
        np.concatenate([ops.convert_to_numpy(layer) for layer in layers])
        for layers in model.attention_weights(inputs)
    )
    pieces = tokenizer.pieces()
    source_tokens, target_tokens = ([pieces[n] for n in ids] for ids in (source_ids, target_ids))
    return AttentionMaps(source_tokens, target_tokens, encoder, decoder, cross)


def choose_row_to_plot(rows: Sequence[ScoredRow], tokenizer: Tokenizer) -> ScoredRow:
    """The row nearest to a length that shows word order and is still legible."""

    def distance_from_ideal(row: ScoredRow) -> int:
        longest = max(map(len, _encode(tokenizer, row.source, row.reference)))
        return abs(longest - _IDEAL_DRAWN_TOKENS)

    return min(rows, key=distance_from_ideal)


def _encode(tokenizer: Tokenizer, source: str, target: str) -> list[list[int]]:
    return tokenizer.source.encode([source]) + tokenizer.target.encode([target])

"""Our engine for the export's format, from raw text to raw text."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.contenders.protocol import compete
from keras_transformer.inference.loading import load_engine


def prepare(
    model: str, texts: str, count: int, singly: bool, beam_size: int
) -> Callable[[], float]:
    loaded = load_engine(Path(model))
    lines = Path(texts).read_text("utf-8").splitlines()[:count]

    def one_round() -> float:
        for request in [[line] for line in lines] if singly else [lines]:
            loaded.translate(request, beam_size)
        return len(lines)

    return one_round


if __name__ == "__main__":
    compete(prepare)

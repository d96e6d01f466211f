"""CTranslate2, from raw text to raw text, through its own API."""

import os
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import sentencepiece

from benchmarks.contenders.protocol import compete

BATCH_SENTENCES = 32


def prepare(
    model: str,
    texts: str,
    count: int,
    singly: bool,
    beam_size: int,
    prefix: str,
    extra_tokens: int,
    workers: bool,
    quantize: str | None,
) -> Callable[[], float]:
    """With `workers`, each core takes a batch of its own. Without, the cores share each product."""
    cores = os.cpu_count()
    threads = {"inter_threads": cores, "intra_threads": 1} if workers else {"intra_threads": cores}
    translator = ctranslate2.Translator(model, compute_type=quantize or "float32", **threads)
    pieces = sentencepiece.SentencePieceProcessor(f"{model}/source.model")
    lines = [prefix + line for line in Path(texts).read_text("utf-8").splitlines()[:count]]

    def translate(request: list[str]) -> None:
        sources = sorted(pieces.encode(request, out_type=str), key=len)
        batches = [
            sources[n : n + BATCH_SENTENCES] for n in range(0, len(sources), BATCH_SENTENCES)
        ]
        # A batch has one limit. That of its middle sentence makes the total about the same as ours.
        pending = [
            translator.translate_batch(
                batch,
                beam_size=beam_size,
                max_decoding_length=len(batch[len(batch) // 2]) + 1 + extra_tokens,
                asynchronous=True,
            )
            for batch in batches
        ]
        pieces.decode([row.result().hypotheses[0] for batch in pending for row in batch])

    def one_round() -> float:
        for request in [[line] for line in lines] if singly else [lines]:
            translate(request)
        return len(lines)

    return one_round


if __name__ == "__main__":
    compete(prepare)

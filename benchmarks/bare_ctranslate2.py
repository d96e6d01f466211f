"""CTranslate2 by its own API and search settings, with nothing around it but SentencePiece."""

import math
from collections.abc import Callable
from pathlib import Path

import ctranslate2

from keras_transformer.inference.loading import read_description
from keras_transformer.runtime.hardware import usable_cores
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer

MAX_BATCH_SENTENCES = 32


def bare_ctranslate2(folder: Path, workers: bool) -> Callable[[list[str]], list[str]]:
    """With `workers`, each core takes a batch of its own. Without, the cores share each product."""
    tokenizer, decode = Tokenizer.load(folder / VOCABULARY_FILE), read_description(folder).decode
    pieces = tokenizer.pieces()
    ids = {piece: number for number, piece in enumerate(pieces)}
    batches, threads = (usable_cores(), 1) if workers else (1, usable_cores())
    translator = ctranslate2.Translator(str(folder), inter_threads=batches, intra_threads=threads)

    def translate(texts: list[str]) -> list[str]:
        sources = [[pieces[each] for each in row[:-1]] for row in tokenizer.source.encode(texts)]
        results = translator.translate_batch(
            sources,
            beam_size=decode.beam_size,
            max_batch_size=min(MAX_BATCH_SENTENCES, math.ceil(len(texts) / batches)),
            max_decoding_length=max(map(len, sources)) + decode.max_extra_tokens,
        )
        return [tokenizer.target.decode(map(ids.__getitem__, r.hypotheses[0])) for r in results]

    return translate

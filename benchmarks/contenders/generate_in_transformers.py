"""A pretrained model in `transformers`, from raw text to raw text with `generate`."""

from collections.abc import Callable
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.contenders.protocol import compete

BATCH_SENTENCES = 32


def prepare(
    model: str, texts: str, count: int, singly: bool, beam_size: int, prefix: str, extra_tokens: int
) -> Callable[[], float]:
    tokenizer = AutoTokenizer.from_pretrained(model)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(model)
    lines = [prefix + line for line in Path(texts).read_text("utf-8").splitlines()[:count]]
    lines.sort(key=lambda line: len(tokenizer.tokenize(line)))
    size = 1 if singly else BATCH_SENTENCES

    def one_round() -> float:
        for start in range(0, len(lines), size):
            batch = tokenizer(lines[start : start + size], padding=True, return_tensors="pt")
            limit = batch.input_ids.shape[1] + extra_tokens
            ids = loaded.generate(**batch, num_beams=beam_size, max_new_tokens=limit)
            tokenizer.batch_decode(ids, skip_special_tokens=True)
        return len(lines)

    return one_round


if __name__ == "__main__":
    compete(prepare)

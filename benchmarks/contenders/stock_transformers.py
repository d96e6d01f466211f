"""A pretrained model in `transformers`, with fused AdamW."""

from collections.abc import Callable

import torch
from transformers import AutoModelForSeq2SeqLM

from benchmarks.contenders.protocol import compete, load_batches


def prepare(
    folder: str, batches: str, precision: str, dropout: float, pieces: int
) -> Callable[[], float]:
    arrays, tokens = load_batches(batches)
    tensors = [[torch.from_numpy(x).long() for x in (*inputs, labels)] for inputs, labels in arrays]
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dropout_rate=dropout).train()
    model.resize_token_embeddings(pieces)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def one_round() -> float:
        for source, target, labels in tensors:
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "mixed_bfloat16"):
                ignored = labels.masked_fill(labels == 0, -100)
                loss = model(source, source != 0, target, labels=ignored, use_cache=False).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return tokens

    return one_round


if __name__ == "__main__":
    compete(prepare)

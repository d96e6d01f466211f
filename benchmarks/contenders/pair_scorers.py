"""Pretrained models as judges of English-German pairs. JSON comes in and goes out."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TRANSLATOR = "google-t5/t5-small"
_BATCH = 16

Scorer = Callable[[Sequence[str], Sequence[str]], Any]


def sentence_encoder() -> Scorer:
    """The cosine of the two sides' mean embeddings."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER)

    def embed(sentences: Sequence[str]) -> Any:
        tokens = tokenizer(list(sentences), padding=True, truncation=True, return_tensors="pt")
        return (model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1)

    return lambda sources, targets: torch.cosine_similarity(embed(sources), embed(targets))


def translation_model() -> Scorer:
    """The mean log-probability of the target's tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TRANSLATOR)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(TRANSLATOR)

    def score(sources: Sequence[str], targets: Sequence[str]) -> Any:
        prompts = [f"translate English to German: {source}" for source in sources]
        tokens = tokenizer(prompts, text_target=list(targets), padding=True, return_tensors="pt")
        labels = tokens.pop("labels")
        shifted = model.prepare_decoder_input_ids_from_labels(labels)
        logits = model(**tokens, decoder_input_ids=shifted).logits
        of_labels = logits.gather(-1, labels[..., None])[..., 0] - logits.logsumexp(-1)
        is_token = labels != tokenizer.pad_token_id
        return (of_labels * is_token).sum(1) / is_token.sum(1)

    return score


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    score = {"encoder": sentence_encoder, "translator": translation_model}[sys.argv[1]]()
    pairs = json.load(sys.stdin)
    by_length = sorted(range(len(pairs)), key=lambda number: len("".join(pairs[number])))
    scores, began = torch.zeros(len(pairs)), time.process_time()
    for start in range(0, len(pairs), _BATCH):
        batch = by_length[start : start + _BATCH]
        scores[batch] = score(*zip(*(pairs[number] for number in batch), strict=True))
    json.dump([scores.tolist(), time.process_time() - began], sys.stdout)


if __name__ == "__main__":
    main()

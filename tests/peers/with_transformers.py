"""The tests' side in .venv-peers. It reads a job as JSON, and pickles the answer."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import torch
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    MarianConfig,
    MarianMTModel,
)

BATCH = 50


def token_ids(folder, sources, targets):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer(sources).input_ids, tokenizer(text_target=targets).input_ids


def logits(folder, source, target):
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    source = torch.tensor(source)
    with torch.no_grad():
        mask = source != model.config.pad_token_id
        return model(source, mask, torch.tensor(target)).logits.tolist()


def greedy(folder, sources, **options):
    """The ids, without the start and what follows the end, and their text."""
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer, rows = AutoTokenizer.from_pretrained(folder), []
    for start in range(0, len(sources), BATCH):
        inputs = tokenizer(sources[start : start + BATCH], return_tensors="pt", padding=True)
        rows += model.generate(**inputs, num_beams=1, **options)[:, 1:].tolist()
    end = tokenizer.eos_token_id
    rows = [row[: row.index(end)] if end in row else row for row in rows]
    return rows, tokenizer.batch_decode(rows, skip_special_tokens=True)


def train_marian(folder, original, sources, targets):
    """The original's config and vocabulary, narrow and shallow, and briefly trained."""
    torch.manual_seed(0)
    sizes = {"layers": 2, "ffn_dim": 128, "attention_heads": 4}
    sizes = {f"{stack}_{key}": sizes[key] for key in sizes for stack in ("encoder", "decoder")}
    model = MarianMTModel(MarianConfig.from_pretrained(original, d_model=48, **sizes)).float()
    model.final_logits_bias.normal_(std=0.3)  # A buffer there, which would otherwise stay 0.
    tokenizer = AutoTokenizer.from_pretrained(original)
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    for start in range(0, len(sources), 16):
        chunk = slice(start, start + 16)
        batch = tokenizer(
            sources[chunk], text_target=targets[chunk], return_tensors="pt", padding=True
        )
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    shutil.copytree(original, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    model.save_pretrained(folder)


def save_pretrained(folder, copy):
    """As a user does after fine-tuning: the model and its tokenizer, and no other file."""
    for loader in (AutoModelForSeq2SeqLM, AutoTokenizer):
        loader.from_pretrained(folder).save_pretrained(copy)


def narrow_copy(original, copy, **sizes):
    """The original's config and vocabulary, with other sizes and untrained weights."""
    config = AutoConfig.from_pretrained(original, **sizes)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(copy)
    AutoTokenizer.from_pretrained(original).save_pretrained(copy)


def save_again(folder, copies):
    """In each of the other ways in which repositories hold their weights."""
    for way, copy in copies.items():
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("model.safetensors"))
        model = AutoModelForSeq2SeqLM.from_pretrained(folder)
        if way == "shards":
            model.save_pretrained(copy, max_shard_size="20KB")
        elif way == "bfloat16":
            model.bfloat16().save_pretrained(copy)
        else:
            weights = (model.half() if way == "float16 pickle" else model).state_dict()
            is_zip = way != "old pickle"
            torch.save(
                weights, Path(copy, "pytorch_model.bin"), _use_new_zipfile_serialization=is_zip
            )


if __name__ == "__main__":
    answers = [globals()[name](**arguments) for name, arguments in json.load(sys.stdin)]
    Path(sys.argv[1]).write_bytes(pickle.dumps(answers))

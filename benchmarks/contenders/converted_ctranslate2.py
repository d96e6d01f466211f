"""Translates lines with a T5 in CTranslate2, by its own converter and search."""

import sys
import tempfile

import ctranslate2
from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer


def main(folder: str, prefix: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with tempfile.TemporaryDirectory() as converted:
        TransformersConverter(folder).convert(converted, force=True)
        translator = ctranslate2.Translator(converted)
    sources = [
        [*tokenizer.tokenize(prefix + line.strip()), tokenizer.eos_token] for line in sys.stdin
    ]
    for result in translator.translate_batch(
        sources, beam_size=4, max_batch_size=1024, batch_type="tokens"
    ):
        ids = tokenizer.convert_tokens_to_ids(result.hypotheses[0])
        print(tokenizer.decode(ids, skip_special_tokens=True))


if __name__ == "__main__":
    main(*sys.argv[1:])

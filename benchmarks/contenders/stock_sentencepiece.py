"""SentencePiece alone: learns a vocabulary from a corpus folder, and writes the ids as text."""

import sys
from pathlib import Path

import sentencepiece
from more_itertools import chunked


def main(corpus: Path, output: Path, pieces: int, sample: int) -> None:
    output.mkdir()
    files = sorted(corpus.glob("train.*"))
    sentencepiece.SentencePieceTrainer.train(
        input=list(map(str, files)),
        model_prefix=output / "pieces",
        model_type="bpe",
        vocab_size=pieces,
        byte_fallback=True,
        normalization_rule_name="identity",
        input_sentence_size=sample,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(str(output / "pieces.model"))
    for path in files:
        with path.open(encoding="utf-8") as text, (output / path.name).open("w") as ids:
            for lines in chunked(map(str.strip, text), 10_000):
                ids.writelines(f"{' '.join(map(str, row))}\n" for row in processor.encode(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))

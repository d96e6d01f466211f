"""Sentences a second from the SavedModel, beside CTranslate2 at the same precision."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import click

import keras_transformer as kt
from benchmarks import multi30k
from benchmarks.race import PEER_PYTHON, SCRATCH, Contender, print_table, race
from keras_transformer.cli.options import quantize_option
from keras_transformer.cli.screen import silenced
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.registry.manifest import read_manifest

BEAM_SIZE = 4
SINGLE_SENTENCES = 20
CTRANSLATE2_WORKERS = {"CTranslate2, cores shared": False, "CTranslate2, a worker a core": True}
CONTENDERS = "SavedModel", *CTRANSLATE2_WORKERS, "transformers"
COLUMNS = "model", "request size", *CONTENDERS, "ratio"


def workloads(texts: Path, batched: int) -> dict[str, dict[str, Any]]:
    """A contender's arguments, by the size of a request: one sentence, and `batched`."""
    common = {"texts": str(texts), "beam_size": BEAM_SIZE}
    return {
        "1": common | {"count": SINGLE_SENTENCES, "singly": True},
        f"{batched:,}": common | {"count": batched, "singly": False},
    }


@click.command()
@multi30k.data_option
@multi30k.preset_option
@multi30k.rounds_option
@click.option("--model", type=Path, help="A trained model, in place of an untrained --preset.")
@click.option("--texts", type=Path, help="Plain source lines, in place of Multi30k's validation.")
@click.option("--batched", type=click.IntRange(1), default=1000, show_default=True)
@quantize_option
def main(
    data: str | None,
    preset: str,
    rounds: int,
    model: Path | None,
    texts: Path | None,
    batched: int,
    quantize: str | None,
) -> None:
    """The ratio is ours over CTranslate2's best. In float32, an import also races `generate`."""
    texts = texts.resolve() if texts else multi30k.validation_sources(data)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        ours = find_saved_model(model.resolve()) if model else _untrained(preset, data, scratch)
        if read_manifest(ours).quantization != quantize:
            ours = _exported_again(ours, quantize, scratch)
        theirs = Path(scratch, "ctranslate2")
        shared = _convert(ours, theirs, quantize)
        origin = read_manifest(ours).pretrained
        rows = []
        for size, job in workloads(texts, batched).items():
            peer = job | shared | {"model": str(theirs), "quantize": quantize}
            contenders = {"SavedModel": Contender("our_engine", job | {"model": str(ours)})}
            for name, workers in CTRANSLATE2_WORKERS.items():
                contenders[name] = Contender(
                    "stock_ctranslate2", peer | {"workers": workers}, PEER_PYTHON
                )
            if origin and not quantize:
                name = origin.name.removeprefix("hf://")
                contenders["transformers"] = Contender(
                    "generate_in_transformers", job | shared | {"model": name}, PEER_PYTHON
                )
            found = race(contenders, rounds)
            speeds = (found[name].speed() if name in found else "" for name in CONTENDERS)
            ratio = min(median(found["SavedModel"].over(found[n])) for n in CTRANSLATE2_WORKERS)
            rows.append((model or preset, size, *speeds, f"{ratio:.2f}"))
    print_table(f"Sentences a second in {quantize or 'float32'}, {rounds} rounds", COLUMNS, rows)


def _untrained(preset: str, data: str | None, scratch: str) -> Path:
    """It never ends a sentence by itself, so each output is held to the length of its source."""
    tokenizer, path = multi30k.tokenizer(data), Path(scratch, "saved_model")
    with silenced():
        config = kt.TransformerConfig.preset(preset, vocabulary_size=tokenizer.vocabulary_size)
        kt.Translator(kt.Transformer(config), tokenizer, max_extra_tokens=0).export(path)
    return path


def _exported_again(saved_model: Path, quantize: str | None, scratch: str) -> Path:
    with silenced():
        from keras_transformer.export.trained import export_again

        export_again(saved_model, Path(scratch, "again"), quantize)
    return Path(scratch, "again")


def _convert(saved_model: Path, output: Path, quantize: str | None) -> dict[str, Any]:
    """Returns what a peer must know: each source's prefix, and how much longer an output may be."""
    with silenced():
        from keras_transformer.export.ctranslate2 import export_ctranslate2
        from keras_transformer.export.saved_model import read_saved_model

        restored = read_saved_model(saved_model)
        export_ctranslate2(*restored, output, quantize)
    table = restored.tokenizer.table
    (output / "source.model").write_bytes(restored.tokenizer.source.proto)
    prefix = table.source_prefix if table else ""
    return {"prefix": prefix, "extra_tokens": restored.decode.max_extra_tokens}


if __name__ == "__main__":
    main()

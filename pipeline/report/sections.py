"""What each section of the page shows. One that has nothing to show gives None."""

import json
from collections import Counter
from typing import Any

import keras

from components.artifacts import read_summary
from components.score_model import CANDIDATE, SERVED, read_spaced, read_tally
from components.totals import read_total
from components.trainer import read_result
from keras_transformer.data.counts import dropped
from keras_transformer.data.rejects import first_rejects
from keras_transformer.evaluation.attention import easiest_to_draw, read_attention
from keras_transformer.model import MODEL_FILE
from keras_transformer.text.pieces import VOCABULARY_FILE, load_pieces
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.board.scalars import read_scalars
from pipeline.report.comparison import Comparison
from pipeline.report.pictures import draw_curves
from pipeline.report.run import EndedRun

Section = dict[str, Any] | None

LISTED_REJECTS = 3
ATTENTION_CHOICES = 200


def quality(run: EndedRun) -> Section:
    vocabulary = run.folder("Vocabulary", "vocabulary")
    if run.evaluation is None or vocabulary is None:
        return None
    ours = read_spaced(run.evaluation / CANDIDATE)
    served = read_spaced(run.evaluation / SERVED) if run.gate_record("scores")["served"] else None
    comparison = Comparison(ours, served, run.metrics(row.reference for row in ours))
    sources = load_pieces(vocabulary / VOCABULARY_FILE).encode([row.source for row in ours])
    gained, lost = comparison.gained_and_lost() if served else ([], [])
    return {
        "sentences": read_tally(run.evaluation / CANDIDATE, "validation").counts["sentences"],
        "compared": len(ours),
        "sentence_metric": comparison.sentence_metric.name,
        "scores": comparison.scores(),
        "bands": comparison.by_length(list(map(len, sources))),
        "gained": gained,
        "lost": lost,
        "weakest": [] if served else comparison.weakest(),
    }


def training(run: EndedRun) -> Section:
    if (folder := run.folder("Trainer", "model_run")) is None:
        return None
    result = read_result(folder)
    scalars = {
        name: read_scalars(run.workdir.tensorboard / result.name / name)
        for name in ("train", "validation")
    }
    titles = {
        run.metric.key: f"Validation {run.metric.name}, decoding greedily",
        "loss": "Loss",
        "learning_rate": "Learning rate",
        "gradient_norm": "Gradient norm",
    }
    charts = {
        title: draw_curves(curves)
        for tag, title in titles.items()
        if (curves := {name: found[tag] for name, found in scalars.items() if tag in found})
    }
    return {"result": result, "charts": charts}


def attention(run: EndedRun) -> Section:
    if (folder := run.folder("Trainer", "model")) is None or run.evaluation is None:
        return None
    (model_file,) = folder.glob(f"*/{MODEL_FILE}")
    tokenizer = Tokenizer.load(model_file.with_name(VOCABULARY_FILE))
    row = easiest_to_draw(read_spaced(run.evaluation / CANDIDATE)[:ATTENTION_CHOICES], tokenizer)
    model = keras.saving.load_model(model_file, compile=False)
    return {"row": row, "maps": read_attention(model, tokenizer, row.source, row.translation)}


def data(run: EndedRun) -> Section:
    if (examples := run.folder("CorpusExampleGen", "examples")) is None:
        return None
    counts = Counter(read_total(examples, "counts"))
    stages, reasons = [examples], dropped(counts)
    if tokens := run.folder("Tokenize", "tokens"):
        stages.append(tokens)
        reasons |= dropped(read_total(tokens, "counts"))
    wanted = {reason: min(count, LISTED_REJECTS) for reason, count in reasons.items()}
    return {"counts": counts, "reasons": reasons, "examples": first_rejects(stages, wanted)}


def lineage(run: EndedRun) -> Section:
    """From the last component back to the files."""
    steps = [
        {
            "component": component,
            "execution": execution,
            "summary": "".join(map(read_summary, execution.outputs.values())),
            "made_in": [run.history.run_that_made(each) for each in execution.outputs.values()],
        }
        for component, execution in reversed(run.executions.items())
    ]
    ingest = run.executions.get("CorpusExampleGen")
    examples = ingest.outputs.get("examples") if ingest else None
    files = json.loads(examples.get_string_custom_property("checksums")) if examples else {}
    return {"steps": steps, "files": files | run.gate_record("checksums")}


def warnings(run: EndedRun) -> list[str]:
    outputs = (each for execution in run.executions.values() for each in execution.outputs.values())
    return [text for each in outputs if (text := each.get_string_custom_property("warning"))]

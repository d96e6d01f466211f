"""The components, and what each takes from the others."""

import json
import re
import uuid
from datetime import datetime, timezone
from pathlib import Path

import tensorflow_data_validation as tfdv
from tfx.components import ExampleValidator, SchemaGen, StatisticsGen
from tfx.dsl.placeholder import placeholder
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

import components
import serving
from components.bleu_evaluator import BleuEvaluator
from components.corpus_example_gen import CorpusExampleGen
from components.corpus_gate import CorpusGate
from components.exporter import Exporter
from components.pusher import Pusher
from components.served_model import ServedModel
from components.serving_validator import ServingValidator
from components.tokenize import Tokenize
from components.trainer import make_trainer
from components.vocabulary import Vocabulary
from keras_transformer.cli.job import Job
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.files import absolute
from keras_transformer.data.inputs import CorpusFiles, find_validation_sets
from keras_transformer.data.records import DESCRIBED_FEATURES
from keras_transformer.export.description import weights_fingerprint
from keras_transformer.fingerprint import code_fingerprint, fingerprint
from keras_transformer.workdir import Workdir
from serving.manifest import read_manifest

BEAM_OPTIONS = (
    # Beam's default would first download the Prism runner.
    "--runner=FnApiRunner",
    # No container starts. Without an image named, TFX packages itself for each Beam component.
    "--sdk_container_image=unused",
)


def create_pipeline(job: Job) -> Pipeline:
    config, workdir = job.config, Workdir(job.workdir.root.resolve())
    name = re.sub(r"[^\w-]", "-", job.name)[:63]  # What TFX allows.
    key = _cache_key(workdir)
    now = datetime.now(timezone.utc).isoformat()
    languages = f"{config.data.source}-{config.data.target}"
    checksums = job.files.checksums()
    data = _as_read(config.data, job.files)

    served_model = ServedModel(versions_dir=str(workdir.versions), asked_at=now)
    served = served_model.outputs["served"]
    example_gen = CorpusExampleGen(
        settings=data.model_dump_json(),
        clean_settings=config.clean.model_dump_json(exclude={"max_dropped_share"}),
        checksums=json.dumps(checksums),
        cache_key=key,
    )
    examples = example_gen.outputs["examples"]

    statistics_gen = StatisticsGen(
        examples, stats_options=tfdv.StatsOptions(feature_allowlist=list(DESCRIBED_FEATURES))
    )
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = SchemaGen(statistics, exclude_splits=["validation", "test"])
    example_validator = ExampleValidator(
        statistics, schema_gen.outputs["schema"], exclude_splits=["test"]
    )
    corpus_gate = CorpusGate(
        examples=examples,
        anomalies=example_validator.outputs["anomalies"],
        served=served,
        languages=languages,
        max_dropped_share=config.clean.max_dropped_share,
        rejects=str(workdir.rejects),
    )

    base = config.train.init_from or ""
    # Another model may have come to lie at the same path.
    key_with_base = fingerprint(key, base and weights_fingerprint(Path(base)))
    vocabulary = Vocabulary(
        examples=examples, size=config.vocabulary.size, base_model=base, cache_key=key_with_base
    )
    # An order and not an input: the gate runs every time, and would keep all after it uncached.
    vocabulary.add_upstream_node(corpus_gate)
    tokenize = Tokenize(
        examples=examples,
        vocabulary=vocabulary.outputs["vocabulary"],
        max_length=config.train.max_length,
        cache_key=key,
    )
    trainer = make_trainer(tokenize.outputs["tokens"], config, workdir, key, job.cached)
    exporter = Exporter(
        model=trainer.outputs["model"],
        settings=config.decode_with_language().model_dump_json(),
        cache_key=key,
    )
    saved_model = exporter.outputs["saved_model"]

    evaluator = BleuEvaluator(
        saved_model=saved_model,
        examples=examples,
        served=served,
        settings=config.gate.model_dump_json(),
        data_settings=data.model_dump_json(),
    )
    # Uncached: a refusal may be the machine's fault, such as running out of memory.
    serving_validator = ServingValidator(saved_model=saved_model, asked_at=now)
    provenance = {
        "languages": languages,
        "pipeline": name,
        "base_model_id": read_manifest(Path(base)).get("model_id") if base else None,
        "run_started": now,
        # Beam's options may hold credentials, and do not change the model.
        "config": config.model_dump(exclude={"pipeline"}) | {"data": data.model_dump()},
        "data_checksums": checksums,
        "gate_checksums": {
            path: checksum
            for text in find_validation_sets(config.gate, data)
            for path, checksum in text.checksums().items()
        },
    }
    pusher = Pusher(
        saved_model=saved_model,
        examples=examples,
        corpus_approval=corpus_gate.outputs["approval"],
        model_blessing=evaluator.outputs["blessing"],
        infra_blessing=serving_validator.outputs["blessing"],
        versions_dir=str(workdir.versions),
        provenance=json.dumps(provenance),
        run_id=placeholder.execution_invocation().pipeline_run_id,
        base_model=base,
    )

    in_beam = {each.id: each for each in (example_gen, statistics_gen, tokenize, evaluator)}
    for component, options in config.pipeline.component_beam_options.items():
        in_beam[component].with_beam_pipeline_args(options)
    return Pipeline(
        pipeline_name=name,
        pipeline_root=str(workdir.artifacts),
        metadata_connection_config=sqlite_metadata_connection_config(str(workdir.metadata)),
        components=[
            *(served_model, example_gen, statistics_gen, schema_gen, example_validator),
            *(corpus_gate, vocabulary, tokenize, trainer, exporter),
            *(evaluator, serving_validator, pusher),
        ],
        beam_pipeline_args=[*BEAM_OPTIONS, *config.pipeline.beam_options],
        enable_cache=job.cached,
    )


def _as_read(settings: DataSettings, files: CorpusFiles) -> DataSettings:
    """A config that extends a recipe inherits its dataset's name, though it reads other files."""
    dataset = settings.dataset if settings.dir is None else None
    return settings.model_copy(update={"dataset": dataset, "dir": absolute(files.location)})


def _cache_key(workdir: Workdir) -> str:
    """Changes with this project's code, and when the artifacts are moved or deleted."""
    folder_id = workdir.artifacts / "folder-id"
    if not folder_id.exists():
        workdir.artifacts.mkdir(exist_ok=True)
        folder_id.write_text(uuid.uuid4().hex)
    code = [code_fingerprint(Path(package.__path__[0])) for package in (components, serving)]
    return fingerprint(code_fingerprint(), code, str(folder_id), folder_id.read_text())

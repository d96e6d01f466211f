"""The components, and what each takes from the others. Every runner gets this graph."""

import json

import tensorflow_data_validation as tfdv
from tfx.components import ExampleValidator, SchemaGen, StatisticsGen
from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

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
from keras_transformer.config.settings import Config
from keras_transformer.data.records import DESCRIBED_FEATURES
from keras_transformer.workdir import Workdir
from pipeline.cache_keys import CacheKeys

BEAM_OPTIONS = (
    # Beam's default would first download the Prism runner.
    "--runner=FnApiRunner",
    # No container starts. Without an image named, TFX packages itself for each Beam component.
    "--sdk_container_image=unused",
)


def create_pipeline(
    name: str,
    config: Config,
    workdir: Workdir,
    run_id: str | Placeholder,
    keys: CacheKeys,
    *,
    cached: bool,
    resume: bool,
) -> Pipeline:
    """Reads no file, and takes every path as absolute. `resume` is for training."""
    languages = f"{config.data.source}-{config.data.target}"

    served_model = ServedModel(workdir=str(workdir.root), cache_key=keys.this_run)
    served = served_model.outputs["served"]
    example_gen = CorpusExampleGen(
        settings=config.data.model_dump_json(),
        clean_settings=config.clean.model_dump_json(exclude={"max_dropped_share"}),
        cache_key=keys.corpus,
    )
    example_gen.add_upstream_node(served_model)  # It is quick, and may stop the run.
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

    vocabulary = Vocabulary(
        examples=examples,
        size=config.vocabulary.size,
        base_model=config.train.init_from,
        cache_key=keys.vocabulary,
    )
    # An order and not an input: the gate runs every time, and would keep all after it uncached.
    vocabulary.add_upstream_node(corpus_gate)
    tokenize = Tokenize(
        examples=examples,
        vocabulary=vocabulary.outputs["vocabulary"],
        max_length=config.train.max_length,
        cache_key=keys.code,
    )
    trainer = make_trainer(tokenize.outputs["tokens"], config, workdir, keys.training, resume)
    exporter = Exporter(
        model=trainer.outputs["model"],
        settings=config.decode_with_language().model_dump_json(),
        cache_key=keys.code,
    )
    saved_model = exporter.outputs["saved_model"]

    evaluator = BleuEvaluator(
        saved_model=saved_model,
        examples=examples,
        served=served,
        settings=config.gate.model_dump_json(),
        data_settings=config.data.model_dump_json(),
    )
    # Uncached: a refusal may be the machine's fault, such as running out of memory.
    serving_validator = ServingValidator(saved_model=saved_model, cache_key=keys.this_run)
    provenance = {
        "languages": languages,
        "pipeline": name,
        # Beam's options may hold credentials, and do not change the model.
        "config": config.model_dump(exclude={"pipeline"}),
    }
    pusher = Pusher(
        saved_model=saved_model,
        examples=examples,
        served=served,
        corpus_approval=corpus_gate.outputs["approval"],
        model_blessing=evaluator.outputs["blessing"],
        infra_blessing=serving_validator.outputs["blessing"],
        versions_dir=str(workdir.versions),
        provenance=json.dumps(provenance),
        run_id=run_id,
        base_model=config.train.init_from,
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
        enable_cache=cached,
    )

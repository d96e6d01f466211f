"""The components, and what each takes from the others. Every runner gets this graph."""

import json

from tfx.components import ExampleValidator, StatisticsGen
from tfx.dsl.components.base.base_node import BaseNode
from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

from components.bleu_evaluator import BleuEvaluator
from components.corpus_example_gen import CorpusExampleGen
from components.corpus_gate import CorpusGate
from components.corpus_schema import CorpusSchema, statistics_options
from components.exporter import Exporter
from components.pusher import Pusher
from components.served_model import ServedModel
from components.serving_validator import ServingValidator
from components.tokenize import Tokenize
from components.trainer import make_trainer
from components.validation_scorer import ValidationScorer
from components.vocabulary import Vocabulary
from keras_transformer.config.settings import Config
from keras_transformer.evaluation.metric import MetricChoice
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
    release: bool = True,
) -> Pipeline:
    """Reads no file, and takes every path as absolute.

    `resume` is for training. Without `release`, the model is scored, and not judged or pushed.
    """
    nodes = _by_id(*_up_to_export(config, workdir, keys, resume))
    if release:
        nodes |= _by_id(*_release(nodes, name, config, workdir, run_id, keys))
    else:
        nodes["BleuEvaluator"] = ValidationScorer(  # In its place, and with its Beam options.
            saved_model=nodes["Exporter"].outputs["saved_model"],
            examples=nodes["CorpusExampleGen"].outputs["examples"],
            task=config.task,
            metric_choice=json.dumps(MetricChoice.of(config.gate, config.data)),
            cache_key=keys.code,
        )
    for component, options in config.pipeline.component_beam_options.items():
        nodes[component].with_beam_pipeline_args(options)
    return Pipeline(
        pipeline_name=name,
        pipeline_root=str(workdir.artifacts),
        metadata_connection_config=sqlite_metadata_connection_config(str(workdir.metadata)),
        components=list(nodes.values()),
        beam_pipeline_args=[*BEAM_OPTIONS, *config.pipeline.beam_options],
        enable_cache=cached,
    )


def _up_to_export(
    config: Config, workdir: Workdir, keys: CacheKeys, resume: bool
) -> list[BaseNode]:
    served_model = ServedModel(workdir=str(workdir.root), cache_key=keys.this_run)
    served = served_model.outputs["served"]
    clean_settings = config.clean.model_dump_json(exclude={"max_dropped_share"})
    example_gen = CorpusExampleGen(
        settings=config.data.model_dump_json(),
        clean_settings=clean_settings,
        cache_key=keys.corpus,
    )
    example_gen.add_upstream_node(served_model)  # It is quick, and may stop the run.
    examples = example_gen.outputs["examples"]

    statistics_gen = StatisticsGen(examples, stats_options=statistics_options())
    statistics = statistics_gen.outputs["statistics"]
    corpus_schema = CorpusSchema(clean_settings=clean_settings, cache_key=keys.code)
    corpus_schema.add_upstream_node(statistics_gen)  # So that the checks are one stage.
    schema = corpus_schema.outputs["schema"]
    example_validator = ExampleValidator(statistics, schema, exclude_splits=["test"])
    corpus_gate = CorpusGate(
        examples=examples,
        statistics=statistics,
        schema=schema,
        anomalies=example_validator.outputs["anomalies"],
        served=served,
        languages=config.data.languages,
        max_dropped_share=config.clean.max_dropped_share,
        rejects=str(workdir.rejects),
    )

    vocabulary = Vocabulary(
        examples=examples,
        task=config.task,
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
        task=config.task,
        settings=config.decode_with_language().model_dump_json(),
        cache_key=keys.code,
    )
    checks = statistics_gen, corpus_schema, example_validator, corpus_gate
    return [served_model, example_gen, *checks, vocabulary, tokenize, trainer, exporter]


def _release(
    nodes: dict[str, BaseNode],
    name: str,
    config: Config,
    workdir: Workdir,
    run_id: str | Placeholder,
    keys: CacheKeys,
) -> list[BaseNode]:
    served = nodes["ServedModel"].outputs["served"]
    examples = nodes["CorpusExampleGen"].outputs["examples"]
    saved_model = nodes["Exporter"].outputs["saved_model"]
    evaluator = BleuEvaluator(
        saved_model=saved_model,
        examples=examples,
        served=served,
        task=config.task,
        settings=config.gate.model_dump_json(),
        data_settings=config.data.model_dump_json(),
    )
    # Uncached: a refusal may be the machine's fault, such as running out of memory.
    serving_validator = ServingValidator(
        saved_model=saved_model,
        model_blessing=evaluator.outputs["blessing"],
        cache_key=keys.this_run,
    )
    provenance = {
        "languages": config.data.languages,
        "pipeline": name,
        # Beam's options may hold credentials, and do not change the model.
        "config": config.model_dump(exclude={"pipeline"}),
    }
    pusher = Pusher(
        saved_model=saved_model,
        examples=examples,
        served=served,
        corpus_approval=nodes["CorpusGate"].outputs["approval"],
        model_blessing=evaluator.outputs["blessing"],
        infra_blessing=serving_validator.outputs["blessing"],
        versions_dir=str(workdir.versions),
        provenance=json.dumps(provenance),
        run_id=run_id,
        base_model=config.train.init_from,
    )
    return [evaluator, serving_validator, pusher]


def _by_id(*nodes: BaseNode) -> dict[str, BaseNode]:
    return {node.id: node for node in nodes}

"""The components, and what each takes from the others. Every runner gets this graph."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tfx.components import ExampleValidator
from tfx.dsl.components.base.base_node import BaseNode
from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.types import BaseChannel

from components.bleu_evaluator import BleuEvaluator
from components.candidate_importer import CandidateImporter
from components.corpus_example_gen import CorpusExampleGen
from components.corpus_gate import CorpusGate
from components.corpus_schema import CorpusSchema, statistics_options
from components.exporter import Exporter
from components.model_importer import ModelImporter
from components.monolingual_text import MonolingualText
from components.pusher import Pusher
from components.reject_list import RejectList
from components.required_blessing import RequiredBlessing
from components.served_model import ServedModel
from components.serving_validator import ServingValidator
from components.statistics_gen import StatisticsGen
from components.synthetic_pairs import ReverseCorpus, SyntheticPairs
from components.tokenize import Tokenize
from components.trainer import make_trainer
from components.validation_scorer import ValidationScorer
from components.vocabulary import Vocabulary
from keras_transformer.config.settings import BeamComponent, Config
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.stages.base_model import NamedModel
from keras_transformer.stages.export import ExportPlan
from keras_transformer.stages.ingest import CorpusRules
from keras_transformer.stages.release import recorded_config
from keras_transformer.stages.vocabulary import VocabularyPlan
from keras_transformer.storage.mirror import location_of
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis.corpus import reverse_config, synthetic_corpora
from pipeline.beam_options import BEAM_OPTIONS
from pipeline.cache_keys import CacheKeys
from pipeline.customize import Graph, customize, producer_of

REVERSE = "Reverse"  # Before the names of the components that train a reverse model.
REQUIRED = "RequiredBlessing"  # Before the number of each check that the release waits for.


class SyntheticIds(NamedTuple):
    """The components of one synthetic corpus."""

    text: str
    model: str
    pairs: BeamComponent


SYNTHETIC_IDS = {
    "back_translation": SyntheticIds("TargetText", "ReverseModel", "BackTranslator"),
    "distillation": SyntheticIds("SourceText", "Teacher", "Distiller"),
}


class _Corpus(NamedTuple):
    """The outputs of ingesting and checking."""

    served: BaseChannel
    examples: BaseChannel
    statistics: BaseChannel
    approval: BaseChannel
    last: BaseNode  # What comes next waits for it.


class _Candidate(NamedTuple):
    """The outputs of training and exporting."""

    saved_model: BaseChannel
    base_model: BaseChannel | None
    is_trained_here: bool = True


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
    candidate: Path | None = None,
    artifacts: Path | None = None,
    learned_spans: Mapping[int, str] | None = None,
) -> Pipeline:
    """Reads none of the user's files, and takes every path as absolute.

    `resume` is for training and translating. Without `release`, the model is only scored. With
    a `candidate`, that SavedModel takes the place of a trained one. `learned_spans` are those
    that an incremental run starts with.
    """
    graph = _Graph(config, workdir, keys)
    corpus = graph.add_synthetic(graph.ingest(release, candidate, learned_spans), resume)
    model = graph.import_candidate(candidate, corpus) if candidate else graph.train(corpus, resume)
    if release:
        graph.release(corpus, model, name, run_id)
    else:
        graph.score(corpus, model)
    return Pipeline(
        pipeline_name=name,
        pipeline_root=location_of(artifacts or workdir.artifacts),
        metadata_connection_config=sqlite_metadata_connection_config(str(workdir.metadata)),
        components=graph.nodes,
        beam_pipeline_args=[*BEAM_OPTIONS, *config.pipeline.beam_options],
        enable_cache=cached,
    )


class _Graph:
    """Each method adds a stretch of components, and returns what later ones take from it."""

    def __init__(self, config: Config, workdir: Workdir, keys: CacheKeys) -> None:
        self._config, self._workdir, self._keys = config, workdir, keys
        self._held_out = HeldOut.of(config, workdir.versions).model_dump_json()
        self.nodes: list[BaseNode] = []

    def ingest(
        self, is_gated: bool, candidate: Path | None, learned_spans: Mapping[int, str] | None
    ) -> _Corpus:
        config, keys = self._config, self._keys
        folder, directory = str(self._workdir.root), self._workdir.places.serving
        served = self._add(
            ServedModel(workdir=folder, directory=directory, cache_key=keys.this_run)
        )
        clean = config.clean.model_dump_json(exclude={"max_dropped_share"})
        example_gen = CorpusExampleGen(
            settings=config.data.model_dump_json(exclude={"corpora": {"__all__": {"weight"}}}),
            clean_settings=clean,
            held_out=self._held_out,
            learned_spans=None if learned_spans is None else json.dumps(learned_spans),
            # StatisticsGen takes no key of its own, and runs again when these examples are new.
            cache_key=keys.code(CorpusExampleGen, keys.corpus, keys.code(StatisticsGen)),
        )
        # After ServedModel, which is quick and may stop the run.
        self._add(example_gen, after=served, beam="CorpusExampleGen")
        examples = example_gen.outputs["examples"]

        statistics_gen = StatisticsGen(examples, stats_options=statistics_options())
        statistics = self._add(statistics_gen, beam="StatisticsGen").outputs["statistics"]
        corpus_schema = CorpusSchema(clean_settings=clean, cache_key=keys.code(CorpusSchema))
        # After StatisticsGen, so that the checks are one stage on the screen.
        schema = self._add(corpus_schema, after=statistics_gen).outputs["schema"]
        validator = self._add(ExampleValidator(statistics, schema, exclude_splits=["test"]))
        gate = CorpusGate(
            examples=examples,
            statistics=statistics,
            schema=schema,
            anomalies=validator.outputs["anomalies"],
            served=served.outputs["served"],
            rules=CorpusRules.of(config, is_gated, candidate).model_dump_json(),
            rejects=str(self._workdir.rejects),
        )
        self._add(gate)
        approval = gate.outputs["approval"]
        return _Corpus(served.outputs["served"], examples, statistics, approval, gate)

    def add_synthetic(self, corpus: _Corpus, resume: bool) -> _Corpus:
        """The corpus with back-translated and distilled pairs, if the config asks for them."""
        config, keys, real = self._config, self._keys, corpus.examples
        for synthetic in synthetic_corpora(config):
            name, settings = synthetic.name, synthetic.model_dump_json()
            ids, table = SYNTHETIC_IDS[name], config.synthetic[name]
            # First, so that a fault in the text shows before a reverse model is trained.
            text = MonolingualText(
                examples=real,
                settings=settings,
                held_out=self._held_out,
                cache_key=keys.code(MonolingualText, keys.files.get(f"{name}.text", "")),
            )
            self._add(text.with_id(ids.text), after=corpus.last)
            if named := NamedModel.translator_for(config, synthetic):
                files = keys.files.get(f"{name}.model", "")
                taken = _importer(named, keys, files)
                model = self._add(taken.with_id(ids.model), after=text).outputs["model"]
            else:
                model = self._train_reverse(real, text, resume)
            pairs = SyntheticPairs(
                examples=corpus.examples,
                text=text.outputs["text"],
                model=model,
                settings=settings,
                beam_size=table.beam_size,
                workdir=location_of(self._workdir.runs),
                resume=resume,
                cache_key=keys.code(SyntheticPairs),
            )
            self._add(pairs.with_id(ids.pairs), beam=ids.pairs)
            corpus = corpus._replace(examples=pairs.outputs["extended"], last=pairs)
        return corpus

    def train(self, corpus: _Corpus, resume: bool) -> _Candidate:
        """CorpusGate and RejectList run every time, so as inputs they would defeat the cache."""
        config, keys, base_model = self._config, self._keys, None
        if named := NamedModel.base_of(config):
            files = keys.files.get("train.init_from", "")
            base = _importer(named, keys, files).with_id("BaseModel")
            base_model = self._add(base, after=corpus.last).outputs["model"]
        tokens = self._tokenize(corpus.examples, base_model, corpus.last)
        rejects = RejectList(
            examples=corpus.examples,
            tokens=tokens,
            path=str(self._workdir.rejects),
            cache_key=keys.this_run,
        )
        # Other machines wait for the Trainer, if only to hear that training has ended.
        key = keys.this_run if keys.has_workers else keys.code(make_trainer)
        trainer = make_trainer(tokens, config, self._workdir.runs, base_model, key, resume)
        self._add(trainer, after=self._add(rejects))
        return _Candidate(self._export(trainer, config, base_model), base_model)

    def import_candidate(self, candidate: Path, corpus: _Corpus) -> _Candidate:
        importer = CandidateImporter(
            path=location_of(candidate),
            source=self._config.data.source,
            target=self._config.data.target,
            **self._config.export.model_dump(),
            cache_key=self._keys.code(CandidateImporter, self._keys.files.get("candidate", "")),
        )
        saved_model = self._add(importer, after=corpus.last).outputs["saved_model"]
        return _Candidate(saved_model, None, is_trained_here=False)

    def _train_reverse(self, examples: BaseChannel, after: BaseNode, resume: bool) -> BaseChannel:
        config, keys = reverse_config(self._config), self._keys
        turned = ReverseCorpus(examples=examples, cache_key=keys.code(ReverseCorpus))
        self._add(turned, after=after)
        tokens = self._tokenize(turned.outputs["turned"], None, turned, REVERSE)
        key = keys.code(make_trainer)
        trainer = make_trainer(tokens, config, self._workdir.reverse.root, None, key, resume)
        self._add(trainer.with_id(f"{REVERSE}Trainer"))
        return self._export(trainer, config, None, REVERSE)

    def _tokenize(
        self, examples: BaseChannel, base_model: BaseChannel | None, after: BaseNode, role: str = ""
    ) -> BaseChannel:
        config, keys = self._config, self._keys
        vocabulary = Vocabulary(
            examples=examples,
            base_model=base_model,
            plan=VocabularyPlan.of(config).model_dump_json(),
            cache_key=keys.code(Vocabulary),
        )
        self._add(vocabulary.with_id(f"{role}Vocabulary"), after=after)
        tokenize = Tokenize(
            examples=examples,
            vocabulary=vocabulary.outputs["vocabulary"],
            max_length=config.train.max_length,
            cache_key=keys.code(Tokenize),
        )
        return self._add(tokenize.with_id(f"{role}Tokenize"), beam="Tokenize").outputs["tokens"]

    def _export(
        self, trainer: BaseNode, config: Config, base_model: BaseChannel | None, role: str = ""
    ) -> BaseChannel:
        exporter = Exporter(
            model=trainer.outputs["model"],
            base_model=base_model,
            plan=ExportPlan.of(config).model_dump_json(),
            cache_key=self._keys.code(Exporter),
        )
        return self._add(exporter.with_id(f"{role}Exporter")).outputs["saved_model"]

    def score(self, corpus: _Corpus, candidate: _Candidate) -> None:
        scorer = ValidationScorer(
            saved_model=candidate.saved_model,
            examples=corpus.examples,
            task=self._config.task,
            metric_choice=json.dumps(MetricChoice.of(self._config.gate, self._config.data)),
            cache_key=self._keys.code(ValidationScorer),
        )
        self._add(scorer, beam="BleuEvaluator")  # It does the same work in Beam.

    def release(
        self, corpus: _Corpus, candidate: _Candidate, name: str, run_id: str | Placeholder
    ) -> None:
        config = self._config
        evaluator = BleuEvaluator(
            saved_model=candidate.saved_model,
            examples=corpus.examples,
            served=corpus.served,
            base_model=candidate.base_model if config.trains_from_base else None,
            task=config.task,
            settings=config.gate.model_dump_json(),
            data_settings=config.data.model_dump_json(),
            canary=config.release.canary,
            init_from=config.train.init_from,
        )
        blessing = self._add(evaluator, beam="BleuEvaluator").outputs["blessing"]
        # Uncached: a refusal may be the machine's fault, such as running out of memory.
        validator = ServingValidator(
            saved_model=candidate.saved_model,
            model_blessing=blessing,
            cache_key=self._keys.this_run,
        )
        self._add(validator)
        provenance = {
            "pipeline": name,
            "config": recorded_config(config, candidate.is_trained_here),
        }
        pusher = Pusher(
            saved_model=candidate.saved_model,
            base_model=candidate.base_model,
            examples=corpus.examples,
            served=corpus.served,
            corpus_approval=corpus.approval,
            model_blessing=blessing,
            infra_blessing=validator.outputs["blessing"],
            provenance=json.dumps(provenance),
            run_id=run_id,
            canary=config.release.canary,
        )
        self._add(pusher)
        if config.pipeline.customize:
            pushed = pusher.outputs["pushed_model"]
            graph = Graph(
                corpus.examples, corpus.statistics, candidate.saved_model, blessing, pushed
            )
            customize(config.pipeline.customize, graph, [node.id for node in self.nodes])
            self._add_custom(graph, pusher)

    def _add_custom(self, graph: Graph, pusher: BaseNode) -> None:
        self.nodes += graph.added
        chain = None
        for number, check in enumerate(graph.required, start=1):
            link = RequiredBlessing(check=check, earlier=chain, name=producer_of(check))
            chain = self._add(link.with_id(f"{REQUIRED}{number}")).outputs["blessing"]
        if chain:
            pusher.inputs["required_blessing"] = chain

    def _add(
        self, node: BaseNode, after: BaseNode | None = None, beam: BeamComponent | None = None
    ) -> BaseNode:
        """`after` orders nodes that share no artifact. `beam` names its options in the config."""
        if after:
            node.add_upstream_node(after)
        if beam and (options := self._config.pipeline.component_beam_options.get(beam)):
            node.with_beam_pipeline_args(options)
        self.nodes.append(node)
        return node


def _importer(model: NamedModel, keys: CacheKeys, files_key: str) -> BaseNode:
    return ModelImporter(
        path=model.name,
        source=model.languages.source,
        target=model.languages.target,
        settings=model.decode.model_dump_json(),
        cache_key=keys.code(ModelImporter, files_key),
    )

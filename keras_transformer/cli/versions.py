"""`keras-transformer versions`"""

import json
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import Command, versions_option
from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import Config
from keras_transformer.data.reading.spans import describe_spans
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.inference.loading import WITHOUT_CTRANSLATE2, find_versions
from keras_transformer.registry.buckets import model_path, versions_in
from keras_transformer.registry.canaries import list_canaries, promoted_as
from keras_transformer.registry.manifest import Scores, ServedVersion
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import (
    Release,
)
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.workdir import CANARY_SUFFIX
from keras_transformer.tasks import Task, task_named
from keras_transformer.text.user_text import printable

_COLORS = {"served": "green", "waiting": "yellow"}


@click.command(cls=Command)
@versions_option
@click.option("--json", "as_json", is_flag=True, help="Print each version's whole manifest.")
def versions(model: Path, as_json: bool) -> None:
    """List each version and canary, and the sets that versions passed on."""
    registry = find_registry(model)
    history, canaries = registry.history(), registry.canaries()
    if as_json:
        listed = [_record(each, version=each.number) for each in history]
        listed += [_record(each, canary=each.number) for each in canaries]
        click.echo(json.dumps(listed, indent=2))
        return
    earlier, described = None, {}
    for release in history:
        if _show(f"version {release.number}", release, _lineage(release), earlier):
            earlier = described[release.number] = release
    for canary in canaries:
        version = promoted_as(canary, history)
        lineage = f", and promoted as version {version}" if version else ""
        # Its config is shown beside that of the version which it was to replace.
        rival = canary.manifest.compared_with or ServedVersion()
        _show(f"canary {canary.number}", canary, lineage, described.get(rival.version))
    for each in registry.passed_sets():
        authors = ", ".join(result.author for result in each.results)
        click.secho(f"set {each.name}", bold=True)
        click.echo(f"  {len(each.pairs):,} pairs, with a floor from {authors}")


def say_if_ctranslate2_is_lost(registry: Registry) -> None:
    *earlier, served = registry.history()
    if not served.manifest.ctranslate2 and any(each.manifest.ctranslate2 for each in earlier):
        click.echo(f"It holds no CTranslate2 model, so {WITHOUT_CTRANSLATE2}.")


def find_registry(path: Path) -> Registry:
    """Of the version folder that `path` is or holds, though it may have only canaries so far."""
    path = model_path(path)
    if path.resolve().name.endswith(CANARY_SUFFIX) and list_canaries(path):
        raise InputError(f"{path} holds canaries. Pass the work folder, or its version folder.")
    for registry in map(Registry, (versions_in(path), path)):
        if list_canaries(registry.canary_folder):
            return registry
    return Registry(find_versions(path))


def _record(release: Release, **number: int) -> dict[str, Any]:
    error = {"error": release.damage} if release.damage else {}
    return {**release.manifest.stored(), **number, "state": release.state, **error}


def _show(name: str, release: Release, lineage: str, earlier: Release | None) -> bool:
    """Returns whether it has a sound config, for later ones to be compared with."""
    click.secho(f"{name}  {release.state}", bold=True, fg=_COLORS.get(release.state))
    try:
        facts = _facts(release, lineage, earlier)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        facts = {"error": f"The manifest of {release.path} is damaged: {error!r}."}
    for label, fact in facts.items():
        click.echo(f"  {label:<9}{printable(fact)}")
    return "config" in facts


def _facts(release: Release, lineage: str, earlier: Release | None) -> dict[str, str]:
    manifest = release.manifest
    if release.damage:
        return {"error": release.damage}
    facts = {"released": f"{manifest.released_at or 'by hand'}{lineage}"}
    if origin := manifest.pretrained:
        name = "@".join(filter(None, (origin.name, origin.revision)))
        facts["origin"] = f"{name}, licence {origin.license or 'not stated'}"
    if not (manifest.config and manifest.scores):
        return facts | {"scores": "none: it did not come through the gate"}
    if manifest.restored_from:
        config = f"as version {release.original}"
    elif manifest.released_from:
        config = f"none: `release` took it from {manifest.released_from}"
    else:
        is_comparable = earlier and not earlier.manifest.released_from
        config = _config(manifest.config, earlier if is_comparable else None)
    checksums = manifest.gate_checksums if manifest.released_from else manifest.data_checksums
    data, judged = manifest.config["data"], ", only judged" if manifest.released_from else ""
    places = data["dir"], *(corpus["path"] for corpus in data.get("corpora", {}).values())
    caveats = " ".join(manifest.verdict.caveats if manifest.verdict else ())
    return facts | {
        "run": f"{manifest.pipeline or ''} {manifest.run_id or ''}",
        **_scores(manifest.scores, task_named(manifest.task)),
        **({"caveat": caveats} if caveats else {}),
        "data": f"{manifest.languages}{judged} in {', '.join(filter(None, places))}, "
        f"fingerprint {fingerprint(checksums)[:12]}",
        **({"learned": describe_spans(manifest.spans)} if manifest.spans else {}),
        "config": config,
    }


def _lineage(release: Release) -> str:
    if version := release.manifest.restored_from:
        return f", as a copy of version {version}"
    if origin := release.manifest.promoted_from:
        return f", as a copy of canary {origin.canary} of {origin.released_at}"
    return ""


def _scores(scores: Scores, task: Task) -> dict[str, str]:
    # A version of format 1 has no chrF.
    metrics = [each for each in task.metrics(MetricChoice()) if scores.of(each.key)]
    facts = {
        metric.name: ", ".join(f"{n:.2f} on {split}" for split, n in scores.of(metric.key).items())
        for metric in metrics
    }
    if unquantized := scores.float32:
        figures = ", ".join(f"{each.name} {unquantized.of(each.key):.2f}" for each in metrics)
        facts["weights"] = f"int8; in float32, {figures} on validation"
    if converted := scores.ctranslate2:
        figures = ", ".join(f"{metric.name} {converted.of(metric.key):.2f}" for metric in metrics)
        facts["engine"] = f"also CTranslate2 {converted.weights}: {figures} on validation"
    return facts


def _config(config: dict[str, Any], earlier: Release | None) -> str:
    if earlier is None:
        model = Architecture(**config["model"])
        depths = dict.fromkeys(map(str, (model.encoder_depth, model.decoder_depth)))
        return (
            f"{' + '.join(depths)} layers, d_model {model.d_model}, "
            f"{config['train']['max_steps']:,} steps, beam {config['decode']['beam_size']}"
        )
    before = _settings(earlier.manifest.config)
    changes = [
        f"another {key}" if isinstance(value, dict) else f"{key} = {json.dumps(value)}"
        for key, value in _settings(config).items()
        if before.get(key) != value
    ]
    return f"as version {earlier.number}{', but ' if changes else ''}{', '.join(changes)}"


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """With the defaults of keys that are newer than the config, so that they are no change."""
    whole = Config.model_validate(config).model_dump()
    tables = {name: table for name, table in whole.items() if isinstance(table, dict)}
    return {f"{name}.{key}": table[key] for name, table in tables.items() for key in table}

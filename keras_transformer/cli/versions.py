"""`keras-transformer versions`"""

import json
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import Command, versions_option
from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import Config
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.fingerprint import fingerprint
from keras_transformer.inference.loading import find_versions
from keras_transformer.tasks import task_in
from keras_transformer.text.user_text import printable
from keras_transformer.workdir import Workdir
from serving.canary import Canary, read_canaries
from serving.signature import CANARY_SUFFIX
from serving.versions import Release, canary_folder, list_versions, read_history

_COLORS = {"served": "green", "waiting": "yellow"}


@click.command(cls=Command)
@versions_option
@click.option("--json", "as_json", is_flag=True, help="Print each version's whole manifest.")
def versions(model: Path, as_json: bool) -> None:
    """List each version and canary with its scores, data and config."""
    folder = find_releases(model)
    history, canaries = read_history(folder), read_canaries(folder)
    if as_json:
        listed = [_record(each, version=each.version) for each in history]
        listed += [_record(each, canary=each.number) for each in canaries]
        click.echo(json.dumps(listed, indent=2))
        return
    earlier, described = None, {}
    for release in history:
        if _show(f"version {release.version}", release, earlier):
            earlier = described[release.version] = release
    for canary in canaries:
        # Its config is shown beside that of the version which it was to replace.
        _show(f"canary {canary.number}", canary, described.get(canary.compared_with))


def warn_if_ctranslate2_stays_behind(versions: Path) -> None:
    """That engine cannot take up a version that lacks its model."""
    history = read_history(versions)
    holding = [each.version for each in history if "ctranslate2" in each.manifest]
    if holding and holding[-1] != history[-1].version:
        click.echo(
            "Warning: it holds no CTranslate2 model, so any `serve --engine ctranslate2` stays on "
            f"version {holding[-1]}. Restart such a server without --engine."
        )


def find_releases(path: Path) -> Path:
    """The version folder that `path` is or holds, though it may have only canaries so far."""
    if path.resolve().name.endswith(CANARY_SUFFIX) and list_versions(path):
        raise InputError(f"{path} holds canaries. Pass the work folder, or its version folder.")
    for folder in (Workdir(path).versions, path):
        if list_versions(canary_folder(folder)):
            return folder
    return find_versions(path)


def _record(release: Release | Canary, **number: int) -> dict[str, Any]:
    error = {"error": release.damage} if release.damage else {}
    return {**release.manifest, **number, "state": release.state, **error}


def _show(name: str, release: Release | Canary, earlier: Release | None) -> bool:
    """Returns whether it has a sound config, for later ones to be compared with."""
    click.secho(f"{name}  {release.state}", bold=True, fg=_COLORS.get(release.state))
    try:
        facts = _facts(release, earlier)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        facts = {"error": f"The manifest of {release.path} is damaged: {error!r}."}
    for label, fact in facts.items():
        click.echo(f"  {label:<9}{printable(fact)}")
    return "config" in facts


def _facts(release: Release | Canary, earlier: Release | None) -> dict[str, str]:
    manifest = release.manifest
    if release.damage:
        return {"error": release.damage}
    facts = {"released": f"{manifest.get('released_at', 'by hand')}{_lineage(release)}"}
    if origin := manifest.get("pretrained"):
        name = "@".join(filter(None, (origin["name"], origin["revision"])))
        facts["origin"] = f"{name}, licence {origin['license'] or 'not stated'}"
    if "config" not in manifest:
        return facts | {"scores": "none: it did not come through the gate"}
    if isinstance(release, Release) and manifest.get("restored_from"):
        config = f"as version {release.original}"
    else:
        config = _config(manifest["config"], earlier)
    files, data = manifest["data_checksums"], manifest["config"]["data"]
    places = data["dir"], *(corpus["path"] for corpus in data.get("corpora", {}).values())
    return facts | {
        "run": f"{manifest.get('pipeline', '')} {manifest.get('run_id', '')}",
        **_scores(manifest),
        "data": f"{manifest['languages']} in {', '.join(filter(None, places))}, "
        f"fingerprint {fingerprint(files)[:12]}",
        "config": config,
    }


def _lineage(release: Release | Canary) -> str:
    if isinstance(release, Canary):
        return f", and promoted as version {release.promoted_as}" if release.promoted_as else ""
    if version := release.manifest.get("restored_from"):
        return f", as a copy of version {version}"
    if origin := release.manifest.get("promoted_from"):
        return f", as a copy of canary {origin['canary']} of {origin['released_at']}"
    return ""


def _scores(manifest: dict[str, Any]) -> dict[str, str]:
    scores = manifest["scores"]
    # A version of format 1 has no chrF.
    metrics = [each for each in task_in(manifest).metrics(MetricChoice()) if scores.get(each.key)]
    facts = {
        metric.name: ", ".join(f"{n:.2f} on {split}" for split, n in scores[metric.key].items())
        for metric in metrics
    }
    if converted := scores.get("ctranslate2"):
        figures = ", ".join(f"{metric.name} {converted[metric.key]:.2f}" for metric in metrics)
        facts["engine"] = f"also CTranslate2 {converted['weights']}: {figures} on validation"
    return facts


def _config(config: dict[str, Any], earlier: Release | None) -> str:
    if earlier is None:
        model = Architecture(**config["model"])
        depths = dict.fromkeys(map(str, (model.encoder_depth, model.decoder_depth)))
        return (
            f"{' + '.join(depths)} layers, d_model {model.d_model}, "
            f"{config['train']['max_steps']:,} steps, beam {config['decode']['beam_size']}"
        )
    before = _settings(earlier.manifest["config"])
    changes = [
        f"another {key}" if isinstance(value, dict) else f"{key} = {json.dumps(value)}"
        for key, value in _settings(config).items()
        if before.get(key) != value
    ]
    return f"as version {earlier.version}{', but ' if changes else ''}{', '.join(changes)}"


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """With the defaults of keys that are newer than the config, so that they are no change."""
    whole = Config.model_validate(config).model_dump()
    tables = {name: table for name, table in whole.items() if isinstance(table, dict)}
    return {f"{name}.{key}": table[key] for name, table in tables.items() for key in table}

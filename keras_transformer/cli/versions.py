"""`keras-transformer versions`"""

import json
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import Command, versions_option
from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import Config
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.fingerprint import fingerprint
from keras_transformer.inference.loading import find_versions
from keras_transformer.tasks import task_in
from keras_transformer.text.user_text import printable
from serving.versions import Release, read_history


@click.command(cls=Command)
@versions_option
@click.option("--json", "as_json", is_flag=True, help="Print each version's whole manifest.")
def versions(model: Path, as_json: bool) -> None:
    """List each version with its scores, data and config."""
    history = read_history(find_versions(model))
    if as_json:
        listed = [
            {**release.manifest, "version": release.version, "state": release.state}
            | ({"error": release.damage} if release.damage else {})
            for release in history
        ]
        click.echo(json.dumps(listed, indent=2))
        return
    earlier = None
    for release in history:
        heading = f"version {release.version}  {release.state}"
        click.secho(heading, bold=True, fg="green" if release.state == "served" else None)
        try:
            facts = _facts(release, earlier)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            facts = {"error": f"The manifest of {release.path} is damaged: {error!r}."}
        else:
            earlier = release if "config" in release.manifest else earlier
        for label, fact in facts.items():
            click.echo(f"  {label:<9}{printable(fact)}")


def _facts(release: Release, earlier: Release | None) -> dict[str, str]:
    manifest = release.manifest
    if release.damage:
        return {"error": release.damage}
    restored = f", as a copy of version {n}" if (n := manifest.get("restored_from")) else ""
    facts = {"released": f"{manifest.get('released_at', 'by hand')}{restored}"}
    if origin := manifest.get("pretrained"):
        name = "@".join(filter(None, (origin["name"], origin["revision"])))
        facts["origin"] = f"{name}, licence {origin['license'] or 'not stated'}"
    if "config" not in manifest:
        return facts | {"scores": "none: it did not come through the gate"}
    scores = {
        metric.name: ", ".join(f"{score:.2f} on {split}" for split, score in by_split.items())
        for metric in task_in(manifest).metrics(MetricChoice())
        if (by_split := manifest["scores"].get(metric.key))  # A version of format 1 has no chrF.
    }
    files, data = manifest["data_checksums"], manifest["config"]["data"]
    places = data["dir"], *(corpus["path"] for corpus in data.get("corpora", {}).values())
    return facts | {
        "run": f"{manifest.get('pipeline', '')} {manifest.get('run_id', '')}",
        **scores,
        "data": f"{manifest['languages']} in {', '.join(filter(None, places))}, "
        f"fingerprint {fingerprint(files)[:12]}",
        "config": f"as version {release.original}"
        if restored
        else _config(manifest["config"], earlier),
    }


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

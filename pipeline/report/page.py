"""Puts the sections into one file, which has no script and loads nothing."""

import functools
import json
from datetime import datetime

import jinja2

from keras_transformer import __version__
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.workdir import Workdir
from pipeline.history import RunHistory, relative_artifact_path
from pipeline.report import sections
from pipeline.report.pictures import draw_head
from pipeline.report.sections import EndedRun


def write_report(workdir: Workdir, history: RunHistory) -> None:
    run = EndedRun(workdir, history)
    page = (
        _templates()
        .get_template("report.html")
        .render(
            run=run,
            version=__version__,
            gate=run.gate_record("scores"),
            warnings=sections.warnings(run),
            quality=sections.quality(run),
            learning=sections.learning(run),
            training=sections.training(run),
            attention=sections.attention(run),
            data=sections.data(run),
            lineage=sections.lineage(run),
        )
    )
    write_atomically(workdir.report, page.encode(errors="replace"))


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "score": "{:.2f}".format,
        "gain": lambda gain: f"{gain:+.2f}".replace("-", "−"),
        "duration": _as_duration,
        "time": _as_time,
        "toml": functools.partial(json.dumps, ensure_ascii=False),
        "picture": draw_head,
        "place": lambda artifact: relative_artifact_path(artifact.uri),
    }
    return templates


def _as_duration(seconds: float) -> str:
    return f"{seconds / 60:,.0f} min" if seconds >= 100 else f"{seconds:.{int(seconds < 10)}f} s"


def _as_time(run_id: str) -> str:
    """A local run's id is the time at which it began."""
    return f"{datetime.fromisoformat(run_id):%Y-%m-%d %H:%M:%S}"

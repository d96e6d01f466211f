"""`keras-transformer serve`"""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import click

from keras_transformer.cli.options import MODEL, Command
from keras_transformer.cli.screen import silenced
from keras_transformer.errors import require_extra
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import (
    ENGINES,
    find_for_server,
    load_ctranslate2,
    load_engine,
)
from keras_transformer.inference.signature import MAX_QUEUED_ROWS, MODEL_NAME
from keras_transformer.registry.integrity import is_saved_model
from keras_transformer.registry.manifest import CTRANSLATE2_FOLDER, extra_asset

logger = logging.getLogger("serving")

_PORT = click.IntRange(0, 65535)


@click.command(cls=Command, context_settings={"show_default": True})
@click.option(
    "--model",
    "--model_base_path",
    "model",
    metavar="PATH",
    required=True,
    type=MODEL,
    help="A work folder, a version folder or a bucket of versions, or one exported model.",
)
@click.option(
    "--engine",
    type=click.Choice(list(ENGINES)),
    show_default="the model's format",
    help="What runs it. For ctranslate2, a version needs export.ctranslate2.",
)
@click.option("--model-name", "--model_name", "model_name", metavar="NAME", default=MODEL_NAME)
@click.option(
    "--port", default=8500, type=_PORT, metavar="PORT", help="For gRPC. 0 takes a free one."
)
@click.option(
    "--rest-port",
    "--rest_api_port",
    "rest_port",
    default=8501,
    type=_PORT,
    metavar="PORT",
    help="For REST and metrics. 0 turns them off.",
)
@click.option(
    "--host", default="127.0.0.1", help="The address to listen on. There is no authentication."
)
@click.option(
    "--max-queued-rows",
    default=MAX_QUEUED_ROWS,
    type=click.IntRange(1),
    metavar="N",
    help="Beyond these, a request is answered with UNAVAILABLE.",
)
def serve(
    model: Path,
    engine: str | None,
    model_name: str,
    port: int,
    rest_port: int,
    host: str,
    max_queued_rows: int,
) -> None:
    """Serve a model over TF Serving's protocol, taking up each new version and canary."""
    path = find_for_server(model)
    for module in ("aiohttp", "grpc_health", "grpc_reflection", "prometheus_client"):
        require_extra("serving", module)
    with contextlib.ExitStack() as running:
        terminal = running.enter_context(open(os.dup(2), "w", errors="backslashreplace"))
        load = _QuietLoader(ENGINES[engine] if engine else load_engine)
        with silenced():
            from keras_transformer.inference.signature_tensors import SIGNATURES
            from serving.embedded.server import Server

            server = Server(path, load, model_name, host, port, rest_port or None, max_queued_rows)
            running.enter_context(server)
        load.terminal = terminal
        logger.addHandler(logging.StreamHandler(terminal))
        logger.setLevel(logging.INFO)
        logger.propagate = False

        stop = threading.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: stop.set())
        version = server.watcher.current
        assert version
        click.echo(f"Serving {model_name} version {version.number} over gRPC on {server.address}")
        if server.rest_address:
            click.echo(f"REST is at http://{server.rest_address}/v1/models/{model_name}")
        if lacking := [name for name in SIGNATURES if name not in version.engine.signatures]:
            click.echo(f"It lacks these signatures, and refuses their calls: {', '.join(lacking)}")
        stop.wait()


class _QuietLoader:
    """Loads a model and makes its first call with standard error redirected.

    SentencePiece logs from C++ on that call, and has no setting to stop it. `silenced` is not
    thread-safe, and would also hide the server's own log lines.
    """

    def __init__(self, load: Callable[[Path], Engine]) -> None:
        self._load = load
        self.terminal: TextIO | None = None  # Standard error, once the server has started.

    def __call__(self, path: Path) -> Engine:
        if not self.terminal:
            return self._load(path)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        try:
            engine = self._loader_for(path)(path)
            with contextlib.suppress(Exception):  # The server's warm-up reports any failure.
                engine.translate(["A"])
            return engine
        finally:
            os.dup2(self.terminal.fileno(), 2)

    def _loader_for(self, path: Path) -> Callable[[Path], Engine]:
        """Falls back to the SavedModel, so a rollback to a version without CTranslate2 works."""
        lacks_ctranslate2 = (
            is_saved_model(path) and not extra_asset(path, CTRANSLATE2_FOLDER).exists()
        )
        if self._load is load_ctranslate2 and lacks_ctranslate2:
            logger.warning("%s holds no CTranslate2 model, so its SavedModel is loaded.", path)
            return load_engine
        return self._load

"""`keras-transformer serve`"""

import contextlib
import logging
import signal
import threading
from pathlib import Path

import click

from keras_transformer.cli.options import Command
from keras_transformer.errors import require_extra
from keras_transformer.inference.loading import find_servable, load_engine
from keras_transformer.screen import silenced
from serving.signature import MAX_QUEUED_ROWS, MODEL_NAME

_PORT = click.IntRange(0, 65535)


@click.command(cls=Command, context_settings={"show_default": True})
@click.option(
    "--model",
    "--model_base_path",
    "model",
    metavar="PATH",
    required=True,
    type=Path,
    help="A work folder, a version folder, or one SavedModel.",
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
    model: Path, model_name: str, port: int, rest_port: int, host: str, max_queued_rows: int
) -> None:
    """Serve a model over TF Serving's protocol, taking up each new version."""
    path = find_servable(model)
    for module in ("aiohttp", "grpc_health", "grpc_reflection", "prometheus_client"):
        require_extra("serving", module)
    with contextlib.ExitStack() as running:
        with silenced():
            from serving.embedded.server import Server

            server = Server(
                path, load_engine, model_name, host, port, rest_port or None, max_queued_rows
            )
            running.enter_context(server)
        logger = logging.getLogger("serving")
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False

        stop = threading.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: stop.set())
        version = server.watcher.current.number
        click.echo(f"Serving {model_name} version {version} over gRPC on {server.address}")
        if server.rest_address:
            click.echo(f"REST is at http://{server.rest_address}/v1/models/{model_name}")
        stop.wait()

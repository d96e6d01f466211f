"""`keras-transformer serve`"""

import logging
import signal
import threading
from pathlib import Path

import click

from keras_transformer.cli.exits import Command
from keras_transformer.cli.model_option import find_servable, model_option
from keras_transformer.cli.quiet import silenced
from keras_transformer.errors import require_extra
from keras_transformer.workdir import MODEL_NAME


@click.command(cls=Command)
@model_option
@click.option(
    "--port",
    default=8500,
    type=click.IntRange(0, 65535),
    metavar="PORT",
    show_default=True,
    help="For gRPC. 0 takes a free one.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. There is no authentication.",
)
def serve(model: Path, port: int, host: str) -> None:
    """Serve a model over TF Serving's gRPC protocol, taking up each new version."""
    path = find_servable(model)
    require_extra("serving", "tensorflow_serving")
    with silenced():
        from serving.server import Server

        server = Server(path, MODEL_NAME, host, port)
    logger = logging.getLogger("serving")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False

    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    with server:
        version = server.watcher.current.number
        click.echo(f"Serving {MODEL_NAME} version {version} over gRPC on {server.address}")
        stop.wait()

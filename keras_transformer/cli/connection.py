"""Calling a server from a command."""

import os
from pathlib import Path

import click

from keras_transformer.cli.screen import silenced
from keras_transformer.inference.signature import Signatures

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    default=60.0,
    show_default=True,
    help="For each request to the server.",
)


def connect(
    address: str, model_name: str, timeout: float, tls: bool, ca_file: Path | None
) -> Signatures:
    """A client, without the log lines of gRPC and TensorFlow."""
    roots = ca_file.read_bytes() if ca_file else None
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Failures arrive as exceptions.
    with silenced():
        import grpc

        from keras_transformer.inference.client import Client

    credentials = tls and grpc.ssl_channel_credentials(roots)
    return Client(address, model_name=model_name, timeout=timeout, tls=credentials)

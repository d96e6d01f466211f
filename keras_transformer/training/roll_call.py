"""Waits until every machine has started. TensorFlow would too, but deaf to Ctrl-C and SIGTERM."""

import contextlib
import socket
import time

from keras_transformer.config.tf_config import Place

_GO = b"go\n"
_PATIENCE_SECONDS = 5


def roll_call(place: Place) -> None:
    """It uses the chief's port, which is free again when it returns."""
    if place.is_chief:
        _call(place)
    else:
        while not _answer(place):
            time.sleep(0.5)


def _call(place: Place) -> None:
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    missing = {b"%d\n" % rank for rank in range(1, place.machines)}
    with contextlib.ExitStack() as held:
        present = []
        with socket.create_server(("", place.chief[1]), family=family, dualstack_ipv6=both) as door:
            while missing:
                # A health check gives no rank.
                with contextlib.suppress(OSError, KeyError), door.accept()[0] as connection:
                    connection.settimeout(_PATIENCE_SECONDS)
                    missing.remove(connection.recv(32))
                    present.append(held.enter_context(connection.dup()))
        for connection in present:
            with contextlib.suppress(OSError):
                connection.sendall(_GO)


def _answer(place: Place) -> bool:
    try:
        with socket.create_connection(place.chief, _PATIENCE_SECONDS) as connection:
            connection.sendall(b"%d\n" % place.rank)
            connection.settimeout(None)
            return connection.recv(len(_GO)) == _GO
    except OSError:  # The chief has not started, or has no name yet.
        return False

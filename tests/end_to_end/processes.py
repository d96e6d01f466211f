"""Commands in processes of their own, forked from one that has imported TFX, which takes long."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import pkgutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from keras_transformer.storage.checksums import files_fingerprint

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["keras_transformer.cli.main", "pipeline.runner"])
TIMEOUT_SECONDS = 900


class Ended(NamedTuple):
    status: int
    output: str


class Command:
    """`faults` are (function, n, action): the action comes before the function's nth call.

    Each fault counts calls only from the time when the one before it has come. An action
    must be defined in this module, which the process can import.
    """

    def __init__(self, *words, entry="keras_transformer.cli.main:main", faults=(), environment=()):
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        arguments = entry, list(map(str, words)), faults, dict(environment), self._output.name
        self._process = _CONTEXT.Process(target=_main, args=arguments)
        self._process.start()

    def wait(self):
        self._process.join(TIMEOUT_SECONDS)
        if self._process.is_alive():
            self._process.kill()
        with self._output:
            return Ended(self._process.exitcode, Path(self._output.name).read_text())

    def succeed(self):
        status, output = self.wait()
        assert status == 0, output
        return output


def content(folder):
    return files_fingerprint(sorted(path for path in folder.rglob("*") if path.is_file()))


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_process(pid):
    os.kill(pid, signal.SIGKILL)


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def kill_parent():
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(TIMEOUT_SECONDS)


def fill(path):
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def _main(entry, words, faults, environment, output):
    os.environ.update(environment)
    tempfile.tempdir = None  # It remembers TMPDIR.
    with open(output, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv[1:] = words  # TFX parses them, and would take pytest's for its own.
    _export_one_signature()
    _arm(*faults)
    pkgutil.resolve_name(entry)(words)


def _export_one_signature():
    """The others are most of a small run's time. test_releases.py runs with all of them."""
    graph = pkgutil.resolve_name("keras_transformer.inference.graph:TranslationGraph")
    graph.serving_signatures = lambda self: {"serving_default": self.translate}


def _arm(fault=None, *later):
    if fault is None:
        return
    name, nth, action = fault
    module, _, path = name.partition(":")
    within, _, attribute = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{within}")
    function, calls = getattr(owner, attribute), itertools.count(1)

    @functools.wraps(function)
    def counted(*arguments, **keywords):
        if next(calls) == nth:
            if action:
                action()
            _arm(*later)
        return function(*arguments, **keywords)

    setattr(owner, attribute, counted)

"""The canary beside the served model, with engines that answer with their folder's name."""

import json
import shutil
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from keras_transformer.errors import ServingError
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature_tensors import describe_signatures
from serving.client import Client
from serving.embedded import watcher
from serving.embedded.rest_api import METRICS_PATH
from serving.embedded.server import Server

CANARY = "translator-canary"


class Named(Engine):
    signatures = describe_signatures(["serving_default"])

    def __init__(self, path):
        if (path / "broken").exists():
            raise ServingError("It is broken.")
        self.name = f"{path.parent.name}/{path.name}".encode()

    def run(self, signature, inputs, timeout=None, thread=0):
        names = np.full(len(inputs["text"]), self.name, object)
        return {
            "translation": names,
            "score": np.zeros(len(names)),
            "error": names * 0,
            "warnings": names * 0,
        }


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.01)
    (tmp_path / "translator/1").mkdir(parents=True)
    return lambda load=Named, **options: Server(
        tmp_path / "translator", load, port=0, rest_port=0, **options
    )


def ask(server, model_name="translator"):
    with Client(server.address, model_name=model_name, retries=0) as client:
        try:
            return client.translate(["A"])[0].text
        except ServingError as error:
            return str(error).split(": ")[1]


def get(server, path):
    with urllib.request.urlopen(f"http://{server.rest_address}{path}") as page:
        return page.read().decode()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_canary_is_served_while_its_folder_holds_a_version(start, tmp_path):
    with start() as server:
        assert ask(server, CANARY) == "NOT_FOUND"
        for version, removed in ((2, f"{CANARY}/2"), (3, CANARY)):
            (tmp_path / CANARY / str(version)).mkdir(parents=True)
            until(lambda: ask(server, CANARY) != "NOT_FOUND")
            assert (ask(server), ask(server, CANARY)) == ("translator/1", f"{CANARY}/{version}")
            shutil.rmtree(tmp_path / removed)
            until(lambda: ask(server, CANARY) == "NOT_FOUND")
        assert ask(server) == "translator/1"


def test_a_broken_canary_stops_neither_the_start_nor_a_release(start, tmp_path):
    (tmp_path / CANARY / "2/broken").mkdir(parents=True)
    with start() as server:
        until(lambda: server.models[CANARY].watcher.broken)
        (status,) = json.loads(get(server, f"/v1/models/{CANARY}"))["model_version_status"]
        assert (status["state"], status["status"]["error_message"]) == ("END", "It is broken.")
        (tmp_path / "translator/3").mkdir()
        until(lambda: ask(server) == "translator/3")
        assert ask(server, CANARY) == "NOT_FOUND"


def test_a_canary_that_hangs_holds_up_no_request_and_no_release(start, tmp_path):
    hung, go = threading.Semaphore(0), threading.Event()

    def hang(*_):
        hung.release()
        assert go.wait(60)
        raise ServingError("It gave up.")

    (tmp_path / CANARY / "2").mkdir(parents=True)
    load = lambda path: hang() if path.name == "3" else Named(path)  # noqa: E731
    with start(load, max_queued_rows=1) as server, ThreadPoolExecutor(2) as clients:
        canary = server.models[CANARY]
        until(lambda: canary.watcher.current)
        canary.watcher.current.engine.run = hang
        clients.submit(ask, server, CANARY)
        (tmp_path / CANARY / "3").mkdir()
        assert [hung.acquire(timeout=60) for _ in range(2)] == [True, True]
        clients.submit(ask, server, CANARY)
        until(canary.queued_rows)
        assert (ask(server, CANARY), ask(server)) == ("UNAVAILABLE", "translator/1")
        (tmp_path / "translator/4").mkdir()
        until(lambda: ask(server) == "translator/4")
        go.set()


def test_metrics_are_for_each_model(start, tmp_path):
    (tmp_path / CANARY / "2").mkdir(parents=True)
    with start(model_name="de") as server:
        until(lambda: server.models["de-canary"].watcher.current)
        for name in ("de", "de-canary", "de-canary", "other"):
            ask(server, name)
        page = get(server, METRICS_PATH)
    assert "other" not in page
    assert {"translator_version 1.0", "translator_canary_version 2.0"} <= set(page.splitlines())
    for name, requests in (("de", 1), ("de-canary", 2)):
        assert f'request_count{{model_name="{name}",status="OK"}} {requests}.0' in page
    assert 'translator_rows_total{model_name="de-canary",version="2"} 2.0' in page

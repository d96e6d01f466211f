"""Each way in which a download fails, against a Hub on loopback.

Its answers are those that `huggingface_hub.utils.hf_raise_for_status` tells apart.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

import keras_transformer as kt
from keras_transformer.pretrained.repository import Repository

COMMIT, OTHER_COMMIT = "a" * 40, "b" * 40
REFUSALS = {
    "missing": (401, {"X-Error-Message": "Invalid username or password."}),
    "deleted": (404, {"X-Error-Code": "RepoNotFound"}),
    "disabled": (403, {"X-Error-Message": "Access to this resource is disabled."}),
    "expired": (401, {"X-Error-Message": "Invalid credentials in Authorization header"}),
    "broken": (500, {}),
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        _, name, *rest = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
        action, revision = [*rest, "", ""][:2]
        if name == "unreachable":
            self.close_connection = True
        elif name in REFUSALS:
            self.answer(*REFUSALS[name])
        elif revision not in ("", "main", COMMIT):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif action == "tree":
            self.answer(200, {}, [{"type": "file", "path": "config.json", "size": 2, "oid": "c"}])
        elif action != "resolve":
            self.answer(200, {}, {"id": f"owner/{name}", "sha": COMMIT})
        elif name == "gated":  # Anyone may list its files.
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        else:
            self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": "c"}, {})

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, content=None):
        body = b"" if content is None else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        # It takes a 401 for a missing repository only at an https address.
        plain = _http.REPO_API_REGEX.pattern.replace("https", "http")
        monkeypatch.setattr(_http, "REPO_API_REGEX", re.compile(plain, re.VERBOSE))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield
        server.shutdown()


def refusal(name):
    with pytest.raises(kt.InputError) as error:
        Repository(f"hf://{name}")
    (line,) = str(error.value).splitlines()
    return line.removeprefix(f"hf://{name.partition('@')[0]} ")


@pytest.mark.parametrize(
    ("name", "cause", "advice"),
    [
        ("owner/gated", "is gated", "Ask for access"),
        ("owner/model@v9", "has no revision v9", "branch, tag or commit"),
        (f"owner/model@{OTHER_COMMIT}", f"has no revision {OTHER_COMMIT}", "branch, tag or commit"),
        ("owner/missing", "does not exist, or is private", "Check its name"),
        ("owner/deleted", "does not exist, or is private", "Check its name"),
        ("owner/disabled", "has been disabled", "another model"),
        ("owner/expired", "was refused with status 401", "Check HF_TOKEN"),
        ("owner/broken", "got status 500", "later"),
        ("owner/unreachable", "cannot be downloaded", "connection"),
        ("owner/model/tree/main", "is not a name", "hf://OWNER/NAME"),
    ],
)
def test_each_failure_has_its_own_cause_and_advice(name, cause, advice):
    line = refusal(name)
    assert line.startswith(cause)
    assert advice in line


def test_offline_mode_reads_the_cache_and_says_what_that_lacks(monkeypatch):
    assert Repository("hf://owner/model").revision == COMMIT
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Repository("hf://owner/model").revision == COMMIT
    for name in ("owner/other", "owner/model@v9"):
        assert refusal(name).endswith("offline mode is on. Unset HF_HUB_OFFLINE.")


def test_a_cache_that_cannot_be_written_is_no_fault_of_the_connection(tmp_path):
    (tmp_path / "cache").touch()
    assert "Set HF_HOME" in refusal("owner/model")

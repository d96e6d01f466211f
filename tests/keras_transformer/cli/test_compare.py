import io
import json
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from keras_transformer.cli import compare as command
from keras_transformer.evaluation.latency import TIMED_SENTENCES, WARM_UP_SENTENCES
from keras_transformer.inference.signature import BATCH_ROWS, Translation
from keras_transformer.registry.manifest import write_manifest

SERVED, CANARY = "grpc://localhost:1", "grpc://localhost:1/translator-canary"


class Dictionary:
    """Stands in for a client. It refuses a text with a word that it lacks."""

    def __init__(self, **words):
        self.words, self.batch_sizes, self.connection = words, [], None

    def translate(self, texts):
        self.batch_sizes.append(len(texts))
        rows = ([self.words.get(word) for word in text.decode().split()] for text in texts)
        return [
            Translation("", 0, "no such word") if None in row else Translation(" ".join(row), 0, "")
            for row in rows
        ]


@pytest.fixture
def servers(monkeypatch):
    servers = {
        "translator": Dictionary(dog="Hund", cat="Katze", fox="Fuchs", owl="Eule", bell="Glocke"),
        "translator-canary": Dictionary(dog="Hund", cat="Katzen", fox="fox", bell="\x1b[2J\n\a"),
    }

    def connect(address, model_name, *options):
        servers[model_name].connection = address, *options
        return servers[model_name]

    monkeypatch.setattr(command, "connect", connect)
    return servers


def compare(stdin, *options, models=(SERVED, CANARY)):
    arguments = [word for model in models for word in ("--model", str(model))]
    return CliRunner().invoke(
        command.compare, [*arguments, *options], stdin, catch_exceptions=False
    )


def test_the_report_has_changes_faults_latency_and_the_most_changed(servers):
    result = compare("dog\ncat\nfox\ndog\n", "--show", "1")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[:2] == [f"A {SERVED}/translator", f"B {CANARY}"]
    assert lines[3].startswith("2 of 4 outputs changed (50.0%).")
    assert {"copied 0 1 3", "empty 0 0", "Latency in ms A B of 4 sent one at a time"} < set(lines)
    assert lines[-5:] == [
        "Most changed",
        "line 3, chrF 0.0, B: copied",
        "source fox",
        "A Fuchs",
        "B fox",
    ]
    assert (result.exit_code, result.stderr) == (0, "")


def test_the_models_keep_their_order(servers):
    report = json.loads(compare("fox\n", "--json", models=(CANARY, SERVED)).stdout)
    assert [report[side]["faults"]["copied"] for side in "ab"] == [1, 0]
    assert [report["most_changed"][0][side]["text"] for side in "ab"] == ["fox", "Fuchs"]
    assert report["new_faults"] == {}


def test_an_error_is_named_by_line_and_by_model(servers):
    result = compare("dog\n" * BATCH_ROWS + "owl\n\nyak\n", "--json")
    assert result.stderr.splitlines() == [
        "Error: standard input, line 1,025: for B, no such word.",
        "Error: standard input, line 1,027: no such word.",
    ]
    assert [json.loads(result.stdout)[side]["faults"]["untranslated"] for side in "ab"] == [1, 2]
    assert result.exit_code == 2


def test_there_is_no_latency_if_no_line_was_translated(servers):
    result = compare("yak\n")
    assert ("untranslated" in result.stdout, "Latency" in result.stdout) == (True, False)


def test_an_output_cannot_steer_the_terminal(servers):
    assert compare("bell\n").stdout.endswith("B       \\x1b[2J\\n\\x07\n")


def test_even_a_slow_pipe_goes_in_full_batches_and_only_a_sample_is_timed(servers):
    class Dripping(io.BytesIO):
        def read1(self, size=-1):
            return self.readline()

    compare(Dripping(b"dog\n" * (BATCH_ROWS + 10)))
    singly = [1] * (WARM_UP_SENTENCES + TIMED_SENTENCES)
    assert [each.batch_sizes for each in servers.values()] == [[BATCH_ROWS, 10, *singly]] * 2


def test_each_server_has_its_own_address_and_tls(servers):
    models = "grpc://[::1]:1/", "grpcs://localhost:2/translator-canary"
    compare("dog\n", "--timeout", "5", "--ca-file", "ca.pem", models=models)
    assert [each.connection for each in servers.values()] == [
        ("[::1]:1", 5, False, Path("ca.pem")),
        ("localhost:2", 5, True, Path("ca.pem")),
    ]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([SERVED], [], "Pass --model twice"),
        ([SERVED] * 3, [], "Pass --model twice"),
        ([SERVED, "localhost:8500"], [], "write a server as grpc://HOST:PORT/NAME"),
        ([SERVED, "http://localhost:8501/v1"], [], "with its gRPC port"),
        ([SERVED, "grpc://localhost/translator"], [], "with its gRPC port"),
        ([SERVED, "grpc://localhost:85000"], [], "with its gRPC port"),
        ([SERVED, "hf://owner/name"], [], "Run `keras-transformer import`"),
        ([SERVED, "no/such/folder"], [], "no/such/folder does not exist"),
        ([SERVED, CANARY], ["--ca-file", "ca.pem"], "only for a grpcs:// server"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(servers, models, options, message):
    result = compare("dog\n", *options, models=models)
    assert (result.exit_code, message in result.stderr, result.stdout) == (2, True, "")
    assert not servers["translator"].batch_sizes


@pytest.mark.parametrize("stdin", [b"", b"\xef\xbb\xbf\r\n \xc2\xa0\n"])
def test_input_without_text_is_no_proof_that_nothing_changed(servers, stdin):
    result = compare(stdin)
    assert (result.exit_code, "has no text" in result.stderr, result.stdout) == (2, True, "")


def test_an_absent_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        result = compare("dog\n", "--timeout", "0.2", models=[f"grpc://{address}"] * 2)
    assert (result.exit_code, address in result.stderr) == (2, True)


def test_a_parser_is_not_held_to_a_translators_faults(servers, tmp_path, monkeypatch):
    (tmp_path / "saved_model.pb").touch()
    write_manifest(tmp_path, task="parsing")
    monkeypatch.setattr(command, "load_quietly", lambda _: servers["translator"])
    report = json.loads(compare("fox\n", "--json", models=(tmp_path, CANARY)).stdout)
    assert (report["changed"], report["b"]["faults"]["copied"]) == (1, 0)


def test_a_real_model_reads_lines_as_translate_does(servers, loaded, saved_model, monkeypatch):
    monkeypatch.setattr(command, "load_quietly", {saved_model: loaded}.get)
    servers["translator"].translate = lambda texts: [Translation("∅", 0, "")] * len(texts)
    stdin = b"\xef\xbb\xbfA dog.\r\n\r\nT\xfcr\r\nA cat."
    result = compare(stdin, "--json", models=(saved_model, SERVED))
    changes = sorted(json.loads(result.stdout)["most_changed"], key=lambda change: change["line"])
    dog, cat = loaded.translate(["A dog.", "A cat."])
    assert [(each["line"], each["source"], each["a"]["text"]) for each in changes] == [
        (1, "A dog.", dog.text),
        (3, "T\ufffdr", ""),
        (4, "A cat.", cat.text),
    ]
    assert result.stderr == "Error: standard input, line 3: for A, the text is not valid UTF-8.\n"

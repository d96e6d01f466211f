"""The files for the real TF Serving parse, and agree with each other and with the project."""

import functools
from pathlib import Path

import pytest
import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format, wrappers_pb2
from tensorflow.core.protobuf.config_pb2 import ConfigProto
from tensorflow_serving.config.model_server_config_pb2 import ModelConfigList, ModelServerConfig

import serving
from commands import COMMANDS
from keras_transformer.inference.saved_model_engine import SESSION_CONFIG
from keras_transformer.inference.signature import (
    MAX_QUEUED_ROWS,
    MAX_REQUEST_ROWS,
    MODEL_NAME,
)
from keras_transformer.registry.versions import canary_folder
from keras_transformer.storage.workdir import CANARY_SUFFIX, Workdir
from serving.embedded.rest_api import METRICS_PATH

DEPLOY = Path(serving.__file__).with_name("deploy")
VERSIONS = Workdir(Path()).versions
FILES = {path.name for path in DEPLOY.iterdir() if path.suffix not in (".yaml", "")}
INT64 = {"type_name": ".google.protobuf.Int64Value"}
# tensorflow-serving-api ships neither session_bundle_config.proto nor monitoring_config.proto, so
# these are the names and types that they give the fields in use here.
UNSHIPPED = {
    "BatchingParameters": dict.fromkeys(
        ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches"), INT64
    ),
    "PrometheusConfig": {"enable": {"type": "TYPE_BOOL"}, "path": {"type": "TYPE_STRING"}},
    "MonitoringConfig": {"prometheus_config": {"type_name": ".PrometheusConfig"}},
}


@functools.cache  # Protobuf 3.20 takes a file only once.
def unshipped_messages():
    wrappers = wrappers_pb2.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto(name="unshipped.proto", dependency=[wrappers.name])
    for message, fields in UNSHIPPED.items():
        described = file.message_type.add(name=message)
        for number, (field, kind) in enumerate(fields.items(), start=1):
            described.field.add(name=field, number=number, label="LABEL_OPTIONAL", **kind)
    files = [descriptor_pb2.FileDescriptorProto.FromString(wrappers.serialized_pb), file]
    return message_factory.GetMessages(files)


def parse(name, message):
    return text_format.Parse((DEPLOY / name).read_text(), message)


@pytest.fixture
def model_config():
    (config,) = parse("models.config", ModelServerConfig()).model_config_list.config
    return config


@pytest.fixture
def compose():
    return yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["translator"]


def test_the_model_config_pins_no_version(model_config):
    assert model_config.name == MODEL_NAME
    assert model_config.model_version_policy.WhichOneof("policy_choice") == "latest"


def test_the_canary_differs_only_in_its_name_and_folder(model_config):
    model_config.name += CANARY_SUFFIX
    model_config.base_path = str(canary_folder(Path(model_config.base_path)))
    assert list(parse("canary.config", ModelConfigList()).config) == [model_config]


def test_the_graph_is_optimized_as_in_the_embedded_server():
    assert parse("session.config", ConfigProto()) == text_format.Parse(
        SESSION_CONFIG, ConfigProto()
    )


def test_batching_and_monitoring_match_the_embedded_server():
    batching = parse("batching.config", unshipped_messages()["BatchingParameters"]())
    assert batching.max_batch_size.value == MAX_REQUEST_ROWS
    assert batching.max_enqueued_batches.value * MAX_REQUEST_ROWS == MAX_QUEUED_ROWS
    prometheus = parse(
        "monitoring.config", unshipped_messages()["MonitoringConfig"]()
    ).prometheus_config
    assert (prometheus.enable, prometheus.path) == (True, METRICS_PATH)


def test_compose_mounts_what_its_flags_name_and_listens_on_loopback(compose, model_config):
    sources = {volume["target"]: volume["source"] for volume in compose["volumes"]}
    base_path = Path(model_config.base_path)
    assert f"{sources[str(base_path.parent)]}/{base_path.name}".endswith(f"}}/{VERSIONS}")
    words = compose["entrypoint"] + compose["command"]
    named = {word.partition("/config/")[2] for word in words} - {""}
    assert (sources["/config"], named) == (".", FILES - {"models.config", "canary.config"})
    assert all(port.startswith("${LISTEN:-127.0.0.1}:") for port in compose["ports"])


def test_kubernetes_runs_the_same_server_and_probes_its_ports(compose, model_config):
    deployment, service, headless = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    (files,) = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["configMapGenerator"]
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert (container["image"], container["args"]) == (compose["image"], compose["command"])
    assert {each["name"]: each["value"] for each in container["env"]} == compose["environment"]
    assert set(files["files"]) == FILES
    assert container["command"] == compose["entrypoint"]
    assert service["spec"]["selector"] == headless["spec"]["selector"] == pod["metadata"]["labels"]
    assert headless["spec"]["clusterIP"] == "None"
    assert pod["spec"]["shareProcessNamespace"] == compose["init"] is True  # For SIGTERM.

    mounts = {mount["mountPath"]: mount for mount in container["volumeMounts"]}
    base_path = Path(model_config.base_path)
    assert Path(mounts[str(base_path.parent)]["subPath"], base_path.name) == VERSIONS
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert f"--port={ports[container['livenessProbe']['tcpSocket']['port']]}" in container["args"]
    for probe in (container[kind]["httpGet"] for kind in ("startupProbe", "readinessProbe")):
        assert f"--rest_api_port={ports[probe['port']]}" in container["args"]
        assert probe["path"] == f"/v1/models/{MODEL_NAME}/metadata"


def test_for_a_bucket_the_server_reads_what_follow_writes():
    deployment, *_ = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    patch = yaml.safe_load((DEPLOY / "bucket/follow.yaml").read_text())["spec"]["template"]["spec"]
    read = deployment["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]
    for container in (*patch["initContainers"], *patch["containers"]):
        (mount,), (_, name, *words) = container["volumeMounts"], container["command"]
        output = COMMANDS[name].make_context(name, words).params["output"]
        assert (mount["name"], output) == (read["name"], Path(mount["mountPath"], read["subPath"]))

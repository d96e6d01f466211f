"""What the heaviest requests cost a running server, and the one-sentence requests beside them."""

import statistics
import time
from typing import Any

import click
import grpc
import psutil
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_transformer.inference.signature import DEFAULT_SIGNATURE, MODEL_NAME
from keras_transformer.inference.signature_tensors import predict_request
from serving.client import Client

SENTENCE = "The old dog sees a cat. "
DOCUMENT = (SENTENCE * 833).encode()  # 20 kB
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "n = 256, 8 rows of 20 kB": (
        "n_best",
        {"text": [b"A dog.\n" + b"1\n" * 9990] * 8, "n": [256] * 8},
    ),
    "beam 256, 1 row of 20 kB": ("beam", {"text": [DOCUMENT], "beam_size": [256]}),
    "beam 4, 200 rows of 20 kB": (DEFAULT_SIGNATURE, {"text": [DOCUMENT] * 200}),
    "beam 4, 25 rows of 20 kB": (DEFAULT_SIGNATURE, {"text": [DOCUMENT] * 25}),
    "n = 256, 3 rows of 312 bytes": ("n_best", {"text": [DOCUMENT[:312]] * 3, "n": [256] * 3}),
}


@click.command()
@click.option(
    "--server", required=True, metavar="HOST:PORT", help="One of your own, on this machine."
)
@click.option("--pid", required=True, type=int, help="Its process, whose memory is watched.")
def main(server: str, pid: int) -> None:
    process = psutil.Process(pid)
    options = [("grpc.max_receive_message_length", -1)]
    with Client(server, timeout=600) as client, grpc.insecure_channel(server, options) as channel:
        # The first call of each signature optimizes its graph.
        client.n_best([SENTENCE], 2)
        client.translate([SENTENCE], beam_size=2)
        idle = statistics.median(_seconds(client) for _ in range(20))
        click.echo(f"idle: one sentence in {idle * 1000:.0f} ms, {_megabytes(process):,.0f} MB")
        for name, (signature, inputs) in CASES.items():
            request = predict_request(MODEL_NAME, signature, inputs)
            began = time.monotonic()
            beside: list[float] = []
            memory: list[float] = []
            call = PredictionServiceStub(channel).Predict.future(request, timeout=600)
            time.sleep(0.01)  # Sooner, and TF Serving would join the two in one batch.
            while not (beside and call.done()):
                beside.append(_seconds(client))
                memory.append(_megabytes(process))
            refused = sum(map(bool, call.result().outputs["error"].string_val))
            click.echo(
                f"{name}: {refused} refused, in {time.monotonic() - began:.1f} s; "
                f"{max(memory):,.0f} MB; one sentence beside it takes "
                f"{statistics.median(beside) / idle:.1f} times as long, "
                f"at worst {max(beside):.1f} s"
            )


def _seconds(client: Client) -> float:
    began = time.monotonic()
    client.translate([SENTENCE])
    return time.monotonic() - began


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


if __name__ == "__main__":
    main()

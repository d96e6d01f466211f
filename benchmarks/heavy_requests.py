"""What the heaviest requests cost a running server, and the one-sentence requests beside them."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import click
import grpc
import psutil
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from benchmarks.race import print_table
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, MODEL_NAME
from keras_transformer.inference.signature_tensors import predict_request
from serving.client import Client

SENTENCE = "The old dog sees a cat. "
DOCUMENT = (SENTENCE * 833).encode()  # 20 kB
COLUMNS = "request", "seconds", "peak MB", "slowdown of a sentence beside it"
# Nearly the most work that the limits on a request let through.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "beam 4, 25 rows of 20 kB": (DEFAULT_SIGNATURE, {"text": [DOCUMENT] * 25}),
    "n = 256, 3 rows of 312 bytes": ("n_best", {"text": [DOCUMENT[:312]] * 3, "n": [256] * 3}),
}


@click.command()
@click.option(
    "--server", required=True, metavar="HOST:PORT", help="One of your own, on this machine."
)
@click.option("--pid", required=True, type=int, help="Its process, whose memory is watched.")
def main(server: str, pid: int) -> None:
    print_table("One run each", COLUMNS, _measure(server, psutil.Process(pid)))


def _measure(server: str, process: psutil.Process) -> Iterator[tuple[str, ...]]:
    options = [("grpc.max_receive_message_length", -1)]
    with Client(server, timeout=600) as client, grpc.insecure_channel(server, options) as channel:
        # The first call of each signature optimizes its graph.
        client.n_best([SENTENCE], 2)
        idle = statistics.median(_seconds(client) for _ in range(20))
        yield "one sentence", f"{idle:.3f}", f"{_megabytes(process):,.0f}", ""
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
            if any(call.result().outputs["error"].string_val):
                raise click.ClickException(f"The server refused rows of: {name}.")
            seconds, slowdown = time.monotonic() - began, statistics.median(beside) / idle
            yield name, f"{seconds:.0f}", f"{max(memory):,.0f}", f"{slowdown:.1f}"


def _seconds(client: Client) -> float:
    began = time.monotonic()
    client.translate([SENTENCE])
    return time.monotonic() - began


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


if __name__ == "__main__":
    main()

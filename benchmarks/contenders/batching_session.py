"""A bare Session behind TF Serving's way of batching, with clients that send a sentence at a time.

As in its `SharedBatchScheduler`, the open batch grows until it is older than the timeout and a
batch thread is free.
"""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format

from benchmarks.contenders.protocol import compete
from keras_transformer.inference.saved_model_engine import SESSION_CONFIG


def prepare(
    model: str, texts: str, count: int, clients: int, intra: int, threads: int, ms: int
) -> Callable[[], float]:
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=intra)
    session = tf.compat.v1.Session(
        graph=tf.Graph(), config=text_format.Merge(SESSION_CONFIG, config)
    )
    with session.graph.as_default():
        loaded = tf.compat.v1.saved_model.loader.load(session, [tf.saved_model.SERVING], model)
    signature = loaded.signature_def["serving_default"]
    feed, fetch = signature.inputs["text"].name, signature.outputs["translation"].name
    waiting: queue.Queue[tuple[str, float, Future[bytes]]] = queue.Queue()
    scheduling = threading.Lock()

    def batch_thread() -> None:
        while True:
            with scheduling:
                batch = [waiting.get()]
                time.sleep(max(batch[0][1] + ms / 1000 - time.monotonic(), 0))
                batch += [waiting.get() for _ in range(waiting.qsize())]
            outputs = session.run(fetch, {feed: [text for text, _, _ in batch]})
            for (_, _, answer), output in zip(batch, outputs, strict=True):
                answer.set_result(output)

    def call(text: str) -> bytes:
        answer: Future[bytes] = Future()
        waiting.put((text, time.monotonic(), answer))
        return answer.result()

    for _ in range(threads):
        threading.Thread(target=batch_thread, daemon=True).start()
    lines = Path(texts).read_text("utf-8").splitlines()[:count]

    def one_round() -> float:
        with ThreadPoolExecutor(clients) as callers:
            return len(list(callers.map(call, lines)))

    return one_round


if __name__ == "__main__":
    compete(prepare)

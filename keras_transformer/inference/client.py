"""A client for TF Serving and for the embedded server. It does not import TensorFlow."""

import json
import random
import time

import grpc

from keras_transformer.errors import InputError, ServingError
from keras_transformer.inference.messages import PREDICT_METHOD, read_response, write_request
from keras_transformer.inference.signature import MAX_REQUEST_ROWS, MODEL_NAME, Columns, Signatures
from keras_transformer.inference.work_limits import BATCH_ERROR, split_by_work

# About 800 sentences, so that each request finishes well within its deadline.
REQUEST_BYTES = 50_000
MAX_RETRIES = 4  # gRPC's limit.
MAX_RETRY_JITTER_SECONDS = 0.1
# TF Serving's errors for every request of a batch, if one of them has a wrong shape or type.
_SHARED_BATCH_ERRORS = (
    "from different tasks have different shapes",
    "Tensor concat operation failed",
)


class Client(Signatures):
    """One connection, to use in a `with` block or to `close`. A long list goes as several requests.

    Args:
        address: The server's gRPC port, as HOST:PORT.
        model_name: The name under which it serves the model.
        timeout: Seconds for each request, its retries included.
        retries: How often to ask a busy or absent server again. At most 4.
        tls: True to trust gRPC's default roots, or credentials of your own.

    Attributes:
        versions_seen: The model's versions that have answered so far.

    Example:
        with Client("localhost:8500") as client:
            print(client.translate(["The cat has seen a bird."])[0].text)
    """

    def __init__(
        self,
        address: str = "localhost:8500",
        *,
        model_name: str = MODEL_NAME,
        timeout: float = 60.0,
        retries: int = MAX_RETRIES,
        tls: bool | grpc.ChannelCredentials = False,
    ) -> None:
        if retries not in range(MAX_RETRIES + 1):
            raise InputError(f"retries must be between 0 and {MAX_RETRIES}.")
        self.versions_seen: set[int] = set()
        self._address = address
        self._model_name = model_name
        self._timeout = timeout
        self._may_retry = retries > 0
        options = [("grpc.max_receive_message_length", -1), *_retry_options(retries)]
        if tls:
            credentials = grpc.ssl_channel_credentials() if tls is True else tls
            self._channel = grpc.secure_channel(address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(address, options)
        self._call = self._channel.unary_unary(PREDICT_METHOD)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        return [
            self._send(signature, part)
            for part in split_by_work(inputs, REQUEST_BYTES, MAX_REQUEST_ROWS)
        ]

    def _send(self, signature: str, inputs: Columns) -> Columns:
        """Sends one request, and retries if another client's request made its batch fail."""
        request = write_request(self._model_name, signature, inputs)
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                response = self._call(request, timeout=deadline - time.monotonic())
            except grpc.RpcError as error:
                details = error.details() or ""
                if not (
                    self._may_retry and any(fault in details for fault in _SHARED_BATCH_ERRORS)
                ):
                    raise ServingError(
                        f"{self._address}: {error.code().name}: {details}"
                    ) from error
            else:
                outputs, version = read_response(response)
                self.versions_seen.add(version)
                is_overloaded = BATCH_ERROR.encode() in outputs.get("error", ())
                if not (self._may_retry and is_overloaded):
                    return outputs
            time.sleep(random.uniform(0, MAX_RETRY_JITTER_SECONDS))


def _retry_options(retries: int) -> list[tuple[str, object]]:
    policy = {
        "maxAttempts": retries + 1,
        "initialBackoff": "0.25s",
        "backoffMultiplier": 2.5,
        "maxBackoff": "5s",
        "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
    }
    config = json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": policy}]})
    # gRPC retries only a request that fits in this buffer.
    retry_buffer = "grpc.per_rpc_retry_buffer_size", 4 * 2**20
    return [("grpc.service_config", config), retry_buffer] if retries else []

"""A client for TF Serving and for the embedded server. It does not import TensorFlow."""

import random
import re
import time

import grpc

from keras_transformer.errors import InputError, ServingError
from keras_transformer.inference.messages import PREDICT_METHOD, read_response, write_request
from keras_transformer.inference.signature import MAX_REQUEST_ROWS, MODEL_NAME, Columns, Signatures
from keras_transformer.inference.work_limits import BATCH_ERROR, split_by_work

# About 800 sentences, so that each request finishes well within its deadline.
REQUEST_BYTES = 50_000
MAX_RETRIES = 4
FIRST_BACKOFF_SECONDS = 0.25
BACKOFF_GROWTH = 2.5
MAX_RETRY_JITTER_SECONDS = 0.1
# TF Serving's errors for every request of a batch, if one of them has a wrong shape or type.
_SHARED_BATCH_ERRORS = (
    "from different tasks have different shapes",
    "Tensor concat operation failed",
)


_RETRIED = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    # By default gRPC waits up to two minutes between attempts to reconnect, and shares that wait
    # among all the channels of a process.
    "grpc.initial_reconnect_backoff_ms": 250,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
    # Where a name has several addresses, as a headless Kubernetes service has, all get calls.
    "grpc.lb_policy_name": "round_robin",
    "grpc.dns_min_time_between_resolutions_ms": 1000,
}
_LOOPBACK = re.compile(r"(?:ipv[46]:)?(?:localhost|127(?:\.\d+){3}|\[::1\]):\d")


class Client(Signatures):
    """One connection, to use in a `with` block or to `close`. A long list goes as several requests.

    Args:
        address: The server's gRPC port, as HOST:PORT.
        model_name: The name under which it serves the model.
        timeout: Seconds for each request, its retries included. An absent server is waited for
            that long.
        retries: How often to ask again, if the server is busy or goes away. At most 4.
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
        self._retries = retries
        # gRPC would send even a call to this machine through `https_proxy`.
        use_proxy = "grpc.enable_http_proxy", int(not _LOOPBACK.match(address))
        options = [*_CHANNEL_OPTIONS.items(), use_proxy]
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
        """Sends one request, and again if another client's request made its batch fail."""
        request = write_request(self._model_name, signature, inputs)
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                outputs, version = read_response(self._call_with_retries(request, deadline))
            except ServingError as error:
                if not (self._retries and any(each in str(error) for each in _SHARED_BATCH_ERRORS)):
                    raise
            else:
                self.versions_seen.add(version)
                is_overloaded = BATCH_ERROR.encode() in outputs.get("error", ())
                if not (self._retries and is_overloaded):
                    return outputs
            time.sleep(random.uniform(0, MAX_RETRY_JITTER_SECONDS))

    def _call_with_retries(self, request: bytes, deadline: float) -> bytes:
        """The first attempt fails at once without a connection, and says why. Later ones wait."""
        cause, attempt = "", 0
        while True:
            try:
                timeout = deadline - time.monotonic()
                return bytes(self._call(request, timeout=timeout, wait_for_ready=attempt > 0))
            except grpc.RpcError as error:
                failure = f"{error.code().name}: {error.details() or ''}"
                if cause and error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                    failure = f"DEADLINE_EXCEEDED in {self._timeout:g} s, after {cause}"
                if error.code() not in _RETRIED or attempt == self._retries:
                    raise ServingError(f"{self._address}: {failure}") from error
            backoff = FIRST_BACKOFF_SECONDS * BACKOFF_GROWTH**attempt * random.uniform(0.8, 1.2)
            time.sleep(max(min(backoff, deadline - time.monotonic()), 0))
            cause, attempt = failure, attempt + 1

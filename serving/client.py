"""A client for TF Serving and for the embedded server."""

from collections.abc import Sequence

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from serving.errors import ServingError
from serving.signature import DEFAULT_SIGNATURE, Translation, to_translations


class Client:
    """One connection, to use in a `with` block or to `close`. `timeout` is in seconds."""

    def __init__(
        self,
        address: str = "localhost:8500",
        *,
        model_name: str = "translator",
        timeout: float = 60.0,
    ) -> None:
        self._address = address
        self._model_name = model_name
        self._timeout = timeout
        self._channel = grpc.insecure_channel(address)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        """One result for each text. A row that could not be translated says why in `error`."""
        if isinstance(texts, str):
            raise TypeError("translate takes a list of strings, not one string.")
        request = predict_pb2.PredictRequest()
        request.model_spec.name = self._model_name
        request.model_spec.signature_name = DEFAULT_SIGNATURE
        request.inputs["text"].CopyFrom(tf.make_tensor_proto(list(texts), tf.string))
        try:
            response = self._stub.Predict(request, timeout=self._timeout)
        except grpc.RpcError as error:
            raise ServingError(
                f"{self._address}: {error.code().name}: {error.details()}"
            ) from error
        return to_translations(
            {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
        )

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

"""A request that gets no answer, with the status that TF Serving would give it."""

from grpc import StatusCode


class Refusal(Exception):
    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        # It may quote the request, and gRPC sends it in a header of bounded size.
        super().__init__(message[:500])
        self.code = code

"""This machine's place among those that train together, from `TF_CONFIG`, without TensorFlow."""

import os
import re
from typing import Literal, NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from keras_transformer.errors import InputError

_Role = Literal["chief", "worker"]


class Worker(NamedTuple):
    """This machine, among those that train together."""

    rank: int = 0
    machines: int = 1
    chief: tuple[str, int] = ("", 0)  # Its host and port.

    @property
    def is_chief(self) -> bool:
        """The chief alone validates, saves checkpoints and releases."""
        return self.rank == 0


class _Task(BaseModel):
    type: _Role
    index: NonNegativeInt = 0


class _TfConfig(BaseModel):
    cluster: dict[_Role, list[str]] = {}
    task: _Task | None = None


def current_worker() -> Worker:
    try:
        config = _TfConfig.model_validate_json(os.environ.get("TF_CONFIG") or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if part != "[key]")
        raise InputError(f"TF_CONFIG{where and ', '}{where}: {first['msg']}.") from None
    cluster, task = config.cluster, config.task
    if (machines := sum(map(len, cluster.values()))) <= 1:
        return Worker()
    if task is None or task.index >= len(cluster.get(task.type, [])):
        raise InputError("TF_CONFIG: task must have the type and index of an address in cluster.")
    if (chiefs := len(cluster.get("chief", []))) > 1:
        raise InputError(f"TF_CONFIG: cluster has {chiefs} chiefs, and may have one.")
    addresses = [*cluster.get("chief", []), *cluster.get("worker", [])]
    for address in addresses:
        if not re.fullmatch(r"\S+:[0-9]{1,5}", address) or int(address.rpartition(":")[2]) >= 2**16:
            raise InputError(f"TF_CONFIG: {address!r} is not HOST:PORT.")
    host, _, port = addresses[0].rpartition(":")
    rank = task.index + chiefs if task.type == "worker" else 0
    return Worker(rank, machines, (host.strip("[]"), int(port)))

"""Connecting to ML Metadata: in the work folder, or in a database."""

import contextlib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from ml_metadata.errors import AlreadyExistsError, StatusError
from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd
from tfx.orchestration.metadata import Metadata, sqlite_metadata_connection_config

from keras_transformer.config.database import Database
from keras_transformer.errors import InputError, first_line
from keras_transformer.storage.workdir import Workdir

_IDENTITY = "keras_transformer.database"


def open_store(workdir: Workdir) -> MetadataStore:
    if not workdir.places.database:
        return MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
    database = Database.parse(workdir.places.database)
    try:
        return _connect(database)
    except (RuntimeError, StatusError) as error:
        cause = first_line(error).replace(database.password or "\0", "...")
        raise InputError(
            f"pipeline.metadata: {workdir.places.database} cannot be opened, with the password "
            f"in {database.password_variable}: {cause}"
        ) from None


class Connection(Metadata):
    """For TFX's launcher. It holds no password, which TFX would log."""

    def __init__(self, workdir: Workdir) -> None:
        super().__init__(mlmd.ConnectionConfig())
        self._workdir = workdir

    def __enter__(self) -> "Connection":
        self._store = open_store(self._workdir)
        self._users += 1
        return self


def artifacts_folder(workdir: Workdir) -> Path:
    """TFX names an artifact by its number in the database. So each database has its own folder."""
    if not (workdir.places.runs or workdir.places.database):
        return workdir.artifacts
    store = open_store(workdir)
    type_id = store.put_context_type(mlmd.ContextType(name=_IDENTITY))
    with contextlib.suppress(AlreadyExistsError):
        drawn = {"id": mlmd.Value(string_value=uuid.uuid4().hex[:12])}
        if not store.get_contexts_by_type(_IDENTITY):
            store.put_contexts([mlmd.Context(type_id=type_id, name="id", custom_properties=drawn)])
    (identity,) = store.get_contexts_by_type(_IDENTITY)
    return workdir.artifacts / str(identity.custom_properties["id"].string_value)


def _connect(database: Database) -> MetadataStore:
    common = {"host": database.host, "user": database.user}
    if database.kind == "mysql":
        mysql = {"port": database.port, "database": database.name, "password": database.password}
        return MetadataStore(mlmd.ConnectionConfig(mysql=common | mysql))
    # Its driver reads the password's variable itself.
    postgresql = {"port": str(database.port), "dbname": database.name}
    return _WithoutBackslashes(mlmd.ConnectionConfig(postgresql=common | postgresql))


class _WithoutBackslashes(MetadataStore):
    """The driver for PostgreSQL makes a syntax error of a backslash, so that is stored as %5C."""

    def _call_method(self, method_name: str, request: Message, response: Message) -> None:
        encoded = type(request).FromString(request.SerializeToString())
        _rewrite_values(encoded, lambda text: text.replace("%", "%25").replace("\\", "%5C"))
        super()._call_method(method_name, encoded, response)
        _rewrite_values(response, lambda text: text.replace("%5C", "\\").replace("%25", "%"))


def _rewrite_values(holder: Any, rewrite: Callable[[str], str]) -> None:
    """Of every property that a message, a list or a map holds."""
    if isinstance(holder, mlmd.Value):
        if holder.HasField("string_value"):
            holder.string_value = rewrite(holder.string_value)
    elif isinstance(holder, Message):
        for field, value in holder.ListFields():
            if field.message_type:
                _rewrite_values(value, rewrite)
    elif not isinstance(holder, int):
        for each in holder.values() if hasattr(holder, "values") else holder:
            _rewrite_values(each, rewrite)

"""The address of ML Metadata's database."""

import getpass
import os
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

# Each one's port, and the variable from which its own client takes the password.
_KINDS = {"mysql": (3306, "MYSQL_PWD"), "postgresql": (5432, "PGPASSWORD")}


class Database(NamedTuple):
    kind: str
    user: str
    host: str
    port: int
    name: str

    @classmethod
    def parse(cls, address: str) -> "Database":
        """No error repeats the address, which may hold a password."""
        usage = "write mysql://USER@HOST:PORT/NAME or postgresql://USER@HOST:PORT/NAME"
        try:
            parts = urlsplit(address)
            port, name = parts.port, parts.path.removeprefix("/")
        except ValueError:
            raise ValueError(usage) from None
        kind = {"postgres": "postgresql"}.get(parts.scheme, parts.scheme)
        # ML Metadata puts the name into its SQL as it is.
        if kind not in _KINDS or not (parts.hostname and name.isidentifier()) or parts.query:
            raise ValueError(f"{usage}, where NAME has only letters, digits and _")
        if parts.password is not None:
            raise ValueError(f"leave the password out, and set {_KINDS[kind][1]} to it")
        user = unquote(parts.username or getpass.getuser())
        return cls(kind, user, parts.hostname, port or _KINDS[kind][0], name)

    @property
    def password_variable(self) -> str:
        return _KINDS[self.kind][1]

    @property
    def password(self) -> str:
        return os.environ.get(self.password_variable, "")

"""Real servers on loopback, from `make servers`: MinIO, PostgreSQL and MySQL.

obstore always gets credentials and an endpoint. Without them it would ask a cloud's metadata
address.
"""

import contextlib
import http.client
import http.server
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ.get("SERVERS_DIR") or Path(__file__).parents[2] / ".venv-servers", "bin")
KEY, SECRET = "test-key", "the-stores-secret"
PASSWORD = "the-databases'secret"


def program(name):
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} is not installed. Run `make servers`.")
    return str(PROGRAMS / name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Minio:
    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
        }

    def start(self):
        own = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
        self.process = subprocess.Popen(
            [program("minio"), "server", "--quiet", f"--address=127.0.0.1:{self.port}", "."],
            cwd=self._folder,
            env={"HOME": str(self._folder.parent)} | {f"MINIO_{k}": v for k, v in own.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: self._request("GET", ""))

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self, is_public=False):
        name = uuid.uuid4().hex[:12]
        assert self._request("PUT", name)
        anyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
        places = {"Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone | places]})
        assert not is_public or self._request("PUT", f"{name}?policy=", "--data-binary", policy)
        return name

    def put_empty(self, bucket, key):
        assert self._request("PUT", f"{bucket.partition('://')[2]}/{key}", "--data-binary", "")

    def _request(self, method, path, *options):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
        signed += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--noproxy", "*"]
        command = ["curl", "--fail", "-X", method, *signed, *options, f"{self.url}/{path}"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


@contextlib.contextmanager
def google_storage(minio):
    """Emulates Cloud Storage's XML API, which is S3's with other headers. Yields the environment.

    The emulators that install here lack that API's listing. The headers' names are those of
    cloud.google.com/storage/docs/xml-api/reference-headers.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self):
            headers = {k.lower().replace("x-goog-", "x-amz-"): v for k, v in self.headers.items()}
            if headers.pop("x-amz-if-generation-match", None) == "0":
                headers["if-none-match"] = "*"
            body = self.rfile.read(int(headers.get("content-length", 0)))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", minio.port)) as server:
                server.request(self.command, self.path, body, headers)
                answer = server.getresponse()
                self.send_response(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        account = dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
        account |= {"gcs_base_url": f"http://{address}", "disable_oauth": True}
        yield {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account), "GCE_METADATA_HOST": address}
        server.shutdown()


@contextlib.contextmanager
def database(kind):
    """Yields its address, and the environment with its password."""
    # Neither runs as root. In a namespace of its own, root looks like another user.
    port, as_user = free_port(), [] if os.geteuid() else ["unshare", "--map-user=nobody"]
    with tempfile.TemporaryDirectory() as folder:
        prepare, serve, variable = _COMMANDS[kind](Path(folder), port)
        quiet = {"cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run([*as_user, *prepare], check=True, **quiet)
        with subprocess.Popen([*as_user, *serve], **quiet) as server:
            try:
                wait_until(lambda: listens(port))
                yield f"{kind}://tfx@127.0.0.1:{port}/lineage", {variable: PASSWORD}
            finally:
                server.terminate()


def _postgresql(folder, port):
    (folder / "password").write_text(PASSWORD)
    prepare = [program("initdb"), "-D", "data", "-U", "tfx", "--pwfile=password", "--no-sync"]
    serve = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
    return [*prepare, "--auth=scram-sha-256", "--encoding=UTF8"], [*serve, "-F"], "PGPASSWORD"


def _mysql(folder, port):
    (folder / "start.sql").write_text(
        f'CREATE USER tfx IDENTIFIED WITH mysql_native_password BY "{PASSWORD}";\n'
        "GRANT ALL ON *.* TO tfx;\n"
    )
    server = [program("mysqld"), "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
    network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
    start = ["--mysqlx=OFF", "--mysql-native-password=ON", f"--init-file={folder}/start.sql"]
    return [*server, "--initialize-insecure"], [*server, *network, *start], "MYSQL_PWD"


_COMMANDS = {"postgresql": _postgresql, "mysql": _mysql}

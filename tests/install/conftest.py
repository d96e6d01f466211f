"""Clean environments outside the checkout, filled from the registry with no lock."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv"), "--quiet", "--system-certs"


def call(*command, cwd, status=0, stdin=None, **environment):
    """Returns its output and errors."""
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


class Environment:
    def __init__(self, folder, python):
        self.folder, self.python = folder, folder / "venv/bin/python"
        call(python, "-m", "venv", "venv", cwd=folder)

    def __call__(self, program, *arguments, **options):
        cache = {"XDG_CACHE_HOME": str(self.folder / "cache")} if program != "pip" else {}
        return call(self.python.with_name(program), *arguments, cwd=self.folder, **cache, **options)

    def uv_install(self, *requirements):
        call(*UV, "pip", "install", "--python", self.python, *requirements, cwd=self.folder)


@pytest.fixture(scope="session")
def python313():
    """Empty if it is not there. Under pyenv, its name runs only once that version is chosen."""
    command = ["env", "PYENV_VERSION=3.13", "python3.13", "-c", "import sys; print(sys.executable)"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """What git would have of the working tree, as a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    listed = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.splitlines()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        call("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built from the source archive, so what that lacks is missed too."""
    folder = tmp_path_factory.mktemp("dist")
    call(*UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=repository)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def make_environment(tmp_path_factory):
    made = []

    def make(python=sys.executable):
        made.append(Environment(tmp_path_factory.mktemp("environment"), python))
        return made[-1]

    yield make
    for environment in made:  # Each takes gigabytes, and pytest would keep them.
        shutil.rmtree(environment.folder / "venv")

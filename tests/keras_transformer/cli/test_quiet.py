import subprocess
import sys

PROGRAM = """
import contextlib, pathlib, sys
from keras_transformer.cli.screen import output_to

print("before")
with output_to(pathlib.Path(sys.argv[1])), contextlib.suppress(OSError):
    print("a library's output")
    print("a library's error", file=sys.stderr)
print("after")
"""


def terminal_text(log):
    # -E, because PYTHONUNBUFFERED would leave nothing in the buffers.
    command = [sys.executable, "-E", "-c", PROGRAM, log]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_only_what_is_written_inside_goes_to_the_log(tmp_path):
    log = tmp_path / "log"
    assert terminal_text(log) == "before\nafter\n"
    assert sorted(log.read_text().splitlines()) == ["a library's error", "a library's output"]


def test_what_a_full_disk_refuses_stays_off_the_terminal():
    assert terminal_text("/dev/full") == "before\nafter\n"

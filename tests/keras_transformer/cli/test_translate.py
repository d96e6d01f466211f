import io
import json
import os

import pytest
from click.testing import CliRunner

from keras_transformer.cli import translate as command
from keras_transformer.cli.standard_input import line_batches, standard_input
from keras_transformer.documents.po_syntax import PoFile
from keras_transformer.errors import InputError
from keras_transformer.inference.signature import MAX_ROW_BYTES


@pytest.fixture
def translate(loaded, monkeypatch):
    monkeypatch.setattr(command, "load_quietly", lambda _: loaded)

    def translate(stdin, *options):
        arguments = ["--model", "loaded", *options]
        return CliRunner().invoke(command.translate, arguments, stdin, catch_exceptions=False)

    return translate


def test_it_answers_line_for_line_and_names_what_failed(translate, translator):
    result = translate(b"\xef\xbb\xbfA dog.\r\n\nT\xfcr\nA\rcat.")
    dog, cat = translator.translate(["A dog.", "A\rcat."])
    assert result.stdout_bytes.decode() == f"{dog}\n\n\n{cat}\n"
    errors = [line for line in result.stderr.splitlines() if not line.startswith("Warning")]
    assert errors == ["Error: standard input, line 3: the text is not valid UTF-8."]
    assert result.exit_code == 2


def test_n_best_lists_are_numbered_and_start_with_the_translation(translate):
    stdin = "A dog.\nA cat.\n"
    rows = [line.split("\t", 2) for line in translate(stdin, "--n-best", "3").stdout.splitlines()]
    assert [number for number, _, _ in rows] == list("111222")
    assert [rows[0][2], rows[3][2]] == translate(stdin).stdout.splitlines()


def test_a_seed_repeats_its_samples_and_each_line_gets_its_own(translate):
    one, again, other = (
        translate("A dog.\n" * 3, "--sample", "--seed", seed).stdout for seed in "112"
    )
    assert one == again != other
    assert len(set(one.splitlines())) == 3


def test_progress_goes_to_standard_error(translate):
    result = translate("A dog.\n" * 3, "--progress")
    assert "3 lines" in result.stderr
    assert result.stdout == translate("A dog.\n" * 3).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seed 1", "only for --sample"),
        ("--server a:1", "not both"),
        ("--sample --n-best 2", "not both"),
    ],
)
def test_options_that_would_be_ignored_are_refused(translate, options, message):
    result = translate("", *options.split())
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_line_is_given_out_before_the_next_one_comes():
    reading, writing = os.pipe()
    with open(reading, "rb") as stream:
        batches = line_batches(stream)
        os.write(writing, b"one\ntw")
        assert next(batches) == [b"one"]
        os.write(writing, b"o")
        os.close(writing)
        assert list(batches) == [[b"two"]]


def test_closed_standard_input_is_bad_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="closed"):
        standard_input()


def test_an_endless_line_is_not_kept():
    ((long, short),) = line_batches(io.BytesIO(b"x" * 10**7 + b"\na\n"))
    assert (MAX_ROW_BYTES < len(long) < 2 * MAX_ROW_BYTES, short) == (True, b"a")


def test_a_glossary_file_needs_no_new_export(translate, tmp_path):
    (path := tmp_path / "terms.csv").write_text("de;en\nPiepmatz;bird\n")
    result = translate("A bird.\nA dog.\n", "--glossary", str(path), "--languages", "en-de")
    assert ["Piepmatz" in line for line in result.stdout.splitlines()] == [True, False]


def test_a_unit_that_fails_stays_as_it_was_and_the_others_are_translated(translate, translator):
    broken = 'msgid "{n, plural, one {a}"\nmsgstr ""\n'
    result = translate(
        f'{broken}\nmsgid "A dog sees the cat."\nmsgstr ""\n',
        "--format",
        "po",
        "--languages",
        "en-de",
    )
    (entry,) = PoFile(result.stdout_bytes.removeprefix(broken.encode()), "out").entries
    assert (entry.flags, entry.targets) == (["fuzzy"], translator.translate(entry.sources))
    assert result.stderr.startswith("Error: standard input, line 1: the markup cannot be kept")
    assert result.exit_code == 2


def test_details_are_json_for_each_line(translate):
    rows = list(map(json.loads, translate(b"A dog.\n\xff\n", "--details").stdout.splitlines()))
    assert [list(row) for row in rows] == [
        ["translation", "score", "error", "warnings", "match"]
    ] * 2
    assert f"{rows[0]['translation']}\n" == translate("A dog.\n").stdout
    assert (rows[1]["error"], rows[1]["warnings"]) == ("the text is not valid UTF-8", [])


def test_a_whole_file_is_refused_with_the_option_for_it(translate):
    result = translate('{\n  "open": "Open the file"\n}\n')
    assert (result.exit_code, result.stdout, "--format json" in result.stderr) == (2, "", True)


def test_no_sentence_is_lost_behind_a_long_run_of_spaces(translate):
    result = translate(f"A dog.{' ' * 1_500_000}A cat.\n")
    assert (result.exit_code, result.stdout) == (2, "\n")

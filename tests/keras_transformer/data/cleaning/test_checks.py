import itertools
from pathlib import Path

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.cleaning.checks import TrainingSample, noise_warnings
from keras_transformer.data.cleaning.line_offsets import LineAlignment
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.lines import read_lines

SHARED = Path(__file__).parents[5] / "shared/data"
FRENCH = "Les enfants jouent avec leur chien dans le jardin de la maison."


def describe_slip(text):
    return LineAlignment.of(text).describe_first_offset()


@pytest.fixture(scope="module")
def pairs(corpus):
    return list(itertools.islice(corpus.train, 1600))


@pytest.fixture
def write(tmp_path):
    def write(sources, targets):
        paths = tmp_path / "train.en", tmp_path / "train.de"
        for path, lines in zip(paths, (sources, targets), strict=True):
            path.write_text("\n".join(lines) + "\n", "utf-8")
        return Input("train", tuple(map(str, paths)), DataSettings(dir=str(tmp_path)))

    return write


def sides(pairs):
    return map(list, zip(*pairs, strict=True))


def warnings_of(pairs, drop=()):
    return noise_warnings(TrainingSample.of(pairs, len(pairs)), "en", "de", drop)


def test_clean_pairs_give_no_warning(pairs, write):
    assert warnings_of(pairs) == []
    assert warnings_of([(f"dog {number}", f"Hund {number}") for number in range(100)]) == []
    assert warnings_of([]) == []
    for corpus in (pairs, sorted(pairs, key=lambda pair: len(pair[0])), pairs[:1] * 100, pairs[:3]):
        assert describe_slip(write(*sides(corpus))) == ""


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
def test_real_news_gives_no_warning(write):
    news = [list(read_lines(SHARED / f"news/newstest2008.{code}.gz")) for code in ("en", "de")]
    assert warnings_of(list(zip(*news, strict=True))) == []
    assert describe_slip(write(*news)) == ""


def test_noise_is_named_with_its_share_unless_it_is_dropped_already(pairs):
    noisy = [
        *pairs[:750],
        *((source.upper(), target) for source, target in pairs[:100]),
        *((source, FRENCH) for source, _ in pairs[800:900]),
        *((source, "Das MÃ¤dchen schlÃ¤ft.") for source, _ in pairs[900:950]),
    ]
    assert warnings_of(noisy, ["misaligned"]) == [
        "In a sample of the training pairs, 5.0% have garbled characters; 10.0% have a side in "
        "another language; 10.0% nearly repeat an earlier pair. To drop them, add "
        '"mojibake", "language", "near_duplicate" to clean.drop.'
    ]
    assert warnings_of(noisy, ["misaligned", "mojibake", "language", "near_duplicate"]) == []


def test_a_corpus_with_no_translations_is_doubted(pairs):
    sources, targets = sides(pairs)
    (warning,) = warnings_of(list(zip(sources, reversed(targets), strict=True)))
    assert "could not be told from its sentences paired at random" in warning


@pytest.mark.parametrize(("side", "lost", "words"), [(0, 1, "a line"), (1, 3, "3 lines")])
def test_a_slip_is_named_by_its_lines_and_file(pairs, write, side, lost, words):
    files = list(sides(pairs))
    del files[side][700 : 700 + lost]
    files[side][900 - lost : 900 - lost] = ["Advertisement"] * lost
    text = write(*files)
    warning = describe_slip(text)
    assert "fall out of step at line 701, and meet again near line 901." in warning
    assert f"{words} missing from {text.paths[side]}, or added to {text.paths[1 - side]}" in warning


def test_a_file_that_is_shifted_as_a_whole(pairs, write):
    sources, targets = sides(pairs)
    warning = describe_slip(write(sources, ["German", *targets[:-1]]))
    assert "fall out of step at line 1, and are not seen to meet again." in warning


def test_check_refuses_a_slip_with_no_setting(pairs, write, tmp_path):
    sources, targets = sides(pairs)
    write(sources, [*targets[:1300], *targets[1301:], "Ende."])
    arguments = ["check", "--data", str(tmp_path), "--workdir", str(tmp_path / "runs/work")]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert (result.exit_code, "train.de fall out of step at line 1,301," in result.output) == (
        2,
        True,
    )


def test_the_error_of_a_lost_line_names_it(pairs, write, tmp_path):
    sources, targets = sides(pairs)
    write(sources, [*targets[:1300], *targets[1301:]])
    result = CliRunner().invoke(
        main, ["check", "--data", str(tmp_path), "--workdir", tmp_path / "w"]
    )
    assert (result.exit_code, "has 1,599. Line N" in result.output) == (2, True)
    assert "train.de fall out of step at line 1,301," in result.output

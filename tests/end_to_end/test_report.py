"""The reports of one work folder's runs, in a real browser."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.checksums import file_checksum
from keras_transformer.storage.workdir import Workdir
from processes import Command
from publishing import publish

MARKUP = "<script>x=1</script><b>{{1}}"
UNBROKEN = "W" * 150
OFFLINE = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = (
        shutil.which("chromium") or shutil.which("google-chrome"),
        shutil.which("chromedriver"),
    )
    if not (chromium and driver):
        pytest.skip("It takes chromium and chromedriver on PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in OFFLINE + ("--no-sandbox",) * (os.geteuid() == 0):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def data(corpus, tmp_path_factory):
    """Markup is in every validation source, a dropped pair, and the folder's name."""
    folder = shutil.copytree(corpus.files.location, tmp_path_factory.mktemp("data") / "<b>corpus")
    sources = (folder / "val.en").read_text().splitlines()
    (folder / "val.en").write_text("".join(f"{source} {MARKUP}\n" for source in sources))
    for side in ("en", "de"):
        with (folder / f"train.{side}").open("a") as file:
            file.write(f"={MARKUP}\n{UNBROKEN}\n")
    return folder


@pytest.fixture(scope="module")
def workdir(saved_model, tmp_path_factory):
    workdir = Workdir(tmp_path_factory.mktemp("reported"))
    publish(saved_model, workdir.versions, 1)
    return workdir


@pytest.fixture(scope="module")
def run(browser, small, data, workdir, tmp_path_factory):
    """Gives a copy of the run's report."""

    def run(*changes, status=0):
        settings = (f"--set={change}" for change in ("decode.max_sentence_tokens=60", *changes))
        ended = Command("run", *small, "--data", data, "--workdir", workdir.root, *settings).wait()
        assert (ended.status, "Warning: The report" in ended.output) == (status, False), (
            ended.output
        )
        return shutil.copy(workdir.report, tmp_path_factory.mktemp("copy"))

    return run


@pytest.fixture(scope="module")
def released(run):
    return run()


@pytest.fixture
def show(browser):
    """Opens a page, and gives a function from a selector to the texts that it finds."""

    def show(path, width=1280):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get(f"file://{path}")
        browser.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")
        return lambda css: [found.text for found in browser.find_elements(By.CSS_SELECTOR, css)]

    return show


def test_the_verdict_comes_first_and_then_the_gates_own_figures(released, show, workdir):
    texts, scores = show(released), read_manifest(workdir.versions / "2").stored()["scores"]
    ours, served = scores["bleu"]["validation"], scores["served"]
    assert texts("body > :first-child h1") == ["Released as version 2"]
    assert f"against the served model's {served['bleu']:.2f}" in texts("#verdict")[0]
    _, bleu, chrf = texts("#intervals tr")
    figures = rf"{ours:.2f} ± \S+ {served['bleu']:.2f} ± \S+ \+\S+ {served['p_value']:.3f}"
    assert re.fullmatch(f"BLEU {figures}", bleu)
    assert chrf.startswith("chrF")
    assert sum(map(int, texts("#lengths td:not(.bars)"))) == 200
    assert len(texts("#gained .pair")) == 5
    assert all(texts("#gained ins"))


def test_every_picture_is_in_the_file(released, show, browser):
    texts = show(released)
    assert len(texts("#training img")) == 4
    assert texts("#attention figcaption") == [f"Layer 1, head {n}" for n in (1, 2, 3, 4)] * 3
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_corpus_text_stays_text(released, show):
    texts = show(released)
    assert (texts("script"), texts("dd b:not(:only-child), code b")) == ([], [])
    assert texts("#gained dd")[1].endswith(MARKUP)
    assert texts("#data summary") == ["2 copy The target is the source."]
    assert texts("#data dd")[:2] == ["train.en, line 12,001", f"={MARKUP}"]


def test_the_lineage_leads_to_the_files_checksums(released, show, browser, data):
    texts = show(released)
    steps = texts(".steps b")
    assert (steps[0], steps[-2:]) == ("Pusher", ["CorpusExampleGen", "ServedModel"])
    files = dict(zip(texts("#files dt"), texts("#files dd"), strict=True))
    assert files == {path.name: file_checksum(path) for path in data.glob("*.??")}
    assert browser.execute_script(
        "return document.links.length > 10"
        " && [...document.links].every(a => document.querySelector(a.hash))"
    )


@pytest.mark.parametrize("width", [360, 1600])
def test_nothing_is_wider_than_the_screen(released, show, browser, width):
    assert UNBROKEN in show(released, width)("#data dd")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_report_rebuilds_the_same_page_in_a_copy_of_the_folder(released, workdir, tmp_path):
    copy = Workdir(shutil.copytree(workdir.root, tmp_path / "copy"))
    page = copy.report.read_text()
    copy.report.unlink()
    opener = {"BROWSER": "echo opening %s"}
    output = Command("report", "--workdir", copy.root, environment=opener).succeed()
    assert f"opening {copy.report.as_uri()}" in output
    assert copy.report.read_text() == page

    for part in (copy.artifacts, copy.tensorboard):
        shutil.rmtree(part)
    Command("report", "--workdir", copy.root, "--rebuild", "--no-open").succeed()
    assert "The translations have been deleted" in copy.report.read_text()


def test_a_stopped_run_says_why_and_what_was_dropped(released, run, show):
    texts = show(run("clean.max_dropped_share=0", status=2))
    assert (texts("h1"), texts("h2")) == (["Stopped"], ["Data", "Lineage"])
    assert "clean.max_dropped_share" in texts("#verdict li")[0]
    assert texts(".steps .failed b") == ["CorpusGate"]


def test_a_refused_run_says_why_and_what_came_from_the_cache(released, run, show):
    texts = show(run("decode.beam_size=1", "gate.min_bleu=99", status=3))
    assert texts("h1") == ["Refused"]
    assert "is under gate.min_bleu = 99" in texts("#verdict li")[0]
    assert "Version 2 stays served" in texts("#verdict")[0]
    assert "Trainer" in texts(".steps .cached b")
    assert len(texts("#training img")) == 4

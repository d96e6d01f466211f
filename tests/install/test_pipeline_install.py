import zipfile

import pytest

QUICK = "--set=train.max_steps=300", "--set=decode.beam_size=1", "--set=gate.min_bleu=50"


def test_the_wheel_has_every_file_of_the_packages_and_no_other(wheel, repository):
    packages = "components", "keras_transformer", "pipeline", "serving"
    files = {
        str(path.relative_to(repository))
        for package in packages
        for path in (repository / package).rglob("*")
        if path.is_file()
    }
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if ".dist-info/" not in name} == files
    assert {f"{package}/py.typed" for package in packages} <= files
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_releases_a_model_that_translates(origin, wheel, repository, make_environment):
    environment = make_environment()
    address = wheel.as_uri() if origin == "wheel" else f"git+{repository.as_uri()}"
    environment.uv_install(f"keras-transformer-tfx[pipeline] @ {address}")

    assert "Released version 1" in environment("keras-transformer", "run", *QUICK)
    page = (environment.folder / "runs/demo/report.html").read_text()
    assert "<h1>Released as version 1</h1>" in page
    translate = "keras-transformer", "translate", "--model", "runs/demo"
    assert "Hund" in environment(*translate, stdin="The dog sees the cat.\n")

"""Datasets that a config can name instead of a folder."""

from pathlib import Path

from keras_transformer.data.reading.synthetic import write_synthetic_corpus
from keras_transformer.errors import InputError
from keras_transformer.storage.checksums import file_checksum
from keras_transformer.storage.ownership import not_ours

# Elliott, Frank, Sima'an and Specia, 2016. For non-commercial research and education.
MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
TEST_NAMES = ("test_2016_flickr",)  # What the recipes of these datasets call their test split.
MULTI30K_SHA256 = {
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
}


def fetch_dataset(name: str, datasets: Path) -> Path:
    """Generates or downloads a dataset, and returns its folder."""
    folder = datasets / name
    if name == "demo":
        write_synthetic_corpus(folder)
    else:
        download(MULTI30K_URL, MULTI30K_SHA256, folder)
    return folder


def download(url: str, checksums: dict[str, str], folder: Path) -> None:
    """Fetches each file that is missing. One with another checksum is not ours, and is refused."""
    import pooch  # Slow to import, and most runs download nothing.

    pooch.get_logger().setLevel("WARNING")
    for name, checksum in checksums.items():
        if (folder / name).exists() and file_checksum(folder / name) != checksum:
            raise not_ours(folder / name)
        try:
            pooch.retrieve(f"{url}/{name}", f"sha256:{checksum}", fname=name, path=folder)
        except ValueError:
            raise InputError(
                f"{url}/{name} does not have the published checksum. "
                "Try again, or pass --data with a folder that holds the corpus."
            ) from None
        except OSError as error:
            response = getattr(error, "response", None)
            cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
            raise InputError(
                f"{url}/{name} could not be downloaded ({cause}). "
                "Pass --data with a folder that holds the corpus."
            ) from None

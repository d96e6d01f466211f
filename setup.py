"""Packages, extras and entry points. The tools' settings are in pyproject.toml."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = re.search(r'__version__ = "(.+)"', (ROOT / "keras_transformer/__init__.py").read_text())

SERVING = ["aiohttp>=3.14", "grpcio-health-checking", "grpcio-reflection", "prometheus-client"]
# TFX 1.16 imports dill and pkg_resources without declaring them, and its command line calls pip.
TFX = ["tfx>=1.16", "dill", "setuptools<81", "pip"]
PIPELINE = [*TFX, "jinja2", "kfp-pipeline-spec", *SERVING]
CUDA = ["tensorflow[and-cuda]"]  # NVIDIA's libraries, about 3 GB. The driver is the machine's.
CTRANSLATE2 = ["ctranslate2>=4.6.3"]
DEV = [
    "apache-beam[dask]",
    "cryptography",
    "hypothesis",
    "import-linter",
    "mypy",
    "nltk",
    "pyevalb",
    "psutil",
    "pytest",
    "pytest-xdist",
    "selenium",
    "types-psutil",
    "types-pyyaml",
    "ruff",
]

setup(
    name="keras-transformer-tfx",
    version=VERSION[1],
    description="From parallel text to a served Transformer, with Keras and TFX",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["keras_transformer*", "components*", "pipeline*", "serving*"]),
    package_data={"": ["py.typed", "recipes/**/*.toml", "templates/*", "deploy/**/*"]},
    install_requires=[
        "apsw>=3.54",
        "babel>=2.17",
        "click>=8.2",
        "ftfy>=6",
        "google-re2",
        "grpcio",
        "huggingface-hub>=1.4",
        "keras>=3.12,<3.16",  # With 3.16, keras-nlp 0.32 does not import.
        "keras-nlp",
        "langcodes",
        "markdown-it-py>=4",
        "matplotlib",
        "ml-dtypes",
        "more-itertools",
        "numpy<2.6",  # With 2.6, TensorFlow 2.22 does not import.
        "obstore>=0.8",
        "pooch",
        "pycld2>=0.42",
        "pydantic>=2",
        "pyyaml",
        "rapidfuzz>=3",
        "regex",
        "rich",
        "sacrebleu[ja,ko]>=2",  # The extras split Japanese and Korean into words.
        "sacremoses",
        "safetensors",
        "scikit-learn>=1.2",
        "scipy",
        "sentencepiece>=0.2.2",
        "srt",
        "tensorboard",
        "tensorflow>=2.16",
        "tensorflow-serving-api",
        "tensorflow-text>=2.16",
        "tomli>=2.1",
        "wordfreq>=3",
    ],
    extras_require={
        "pipeline": PIPELINE,
        "serving": SERVING,
        "ctranslate2": CTRANSLATE2,
        "cuda": CUDA,
        "dev": DEV,
    },
    entry_points={
        "console_scripts": ["keras-transformer = keras_transformer.cli.main:main"],
        "keras_transformer.commands": [
            "run = pipeline.local_runner:run",
            "report = pipeline.report.command:report",
            "sweep = pipeline.sweep.command:sweep",
            "compile = pipeline.cluster.command:compile_command",
        ],
        # A second group, which an earlier release's code in the same environment does not load.
        "keras_transformer.later_commands": [
            "serve = serving.command:serve",
            "follow = serving.follow:follow",
            "bulk = pipeline.bulk_command:bulk",
            "release = pipeline.release_command:release",
        ],
    },
)

name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 4 * * 1" # The installs have no lock, so a new release elsewhere can break them.

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  locked:
    name: the tests, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04 # It has glibc 2.39, for the newest TFX.
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # A test runs the released commits.
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make test test-slow PYTHON=python

  tf-serving:
    name: the server of the image tensorflow/serving:2.16.1
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The tests start the program themselves, with their own folders and ports.
      - run: |
          container=$(docker create tensorflow/serving:2.16.1)
          sudo docker cp "$container:/usr/bin/tensorflow_model_server" /usr/local/bin/
          tensorflow_model_server --version
      - run: make install PYTHON=python
      - run: .venv/bin/pytest -m slow tests/serving

  pipeline-install:
    name: the pipeline by uv, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make test-install PYTHON=python INSTALLS=test_pipeline_install

  library-install:
    name: the library by pip, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - id: library
        uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-python@v5 # The older stack writes the files that the new one must load.
        with:
          python-version: "3.11"
      - run: make test-install PYTHON=python INSTALLS=test_library_install
        env:
          LIBRARY_PYTHONS: ${{ steps.library.outputs.python-path }}

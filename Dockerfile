# The image for each step on Kubeflow Pipelines or Vertex AI. It also runs `keras-transformer`.
FROM python:3.11-slim-bookworm

WORKDIR /opt/keras-transformer
# uv and not pip: TFX 1.16 declares Python < 3.11, though it works there, and only uv allows that.
COPY requirements requirements
RUN pip install --no-cache-dir --requirement requirements/uv.txt \
    && uv pip install --system --no-cache --compile-bytecode --no-deps \
        --requirement requirements/python3.11.txt

COPY setup.py pyproject.toml README.md ./
COPY keras_transformer keras_transformer
COPY components components
COPY pipeline pipeline
COPY serving serving
RUN uv pip install --system --no-cache --compile-bytecode --no-deps .

WORKDIR /runs
CMD ["keras-transformer", "--help"]

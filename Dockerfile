# The image for each step on Kubeflow Pipelines or Vertex AI. It also runs `keras-transformer`.
# The first stage has a compiler, for pyfarmhash, which TFX needs and which has no wheel.
FROM python:3.11-bookworm AS build

WORKDIR /source
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH VIRTUAL_ENV=/opt/venv
# uv and not pip: TFX 1.16 declares Python < 3.11, though it works there, and only uv allows that.
COPY requirements requirements
RUN pip install --no-cache-dir --requirement requirements/uv.txt \
    && uv pip install --no-cache --compile-bytecode --no-deps \
        --requirement requirements/python3.11.txt

# With --build-arg CUDA=1, it also has NVIDIA's libraries, about 3 GB. The driver is the node's.
ARG CUDA=
RUN test -z "$CUDA" || uv pip install --no-cache \
    --constraint requirements/python3.11.txt 'tensorflow[and-cuda]'

COPY setup.py pyproject.toml README.md LICENSE ./
COPY keras_transformer keras_transformer
COPY components components
COPY pipeline pipeline
COPY serving serving
RUN uv pip install --no-cache --compile-bytecode --no-deps .

FROM python:3.11-slim-bookworm

COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /runs
CMD ["keras-transformer", "--help"]

# The real TF Serving, on the version folder of a work folder:
#   WORKDIR="$PWD/runs/demo" docker compose -f serving/compose.yaml up
services:
  translator:
    image: tensorflow/serving:2.16.1
    environment:
      MODEL_NAME: translator
    ports:
      # It has no authentication, so it listens on loopback unless LISTEN says otherwise.
      - "${LISTEN:-127.0.0.1}:8500:8500"
      - "${LISTEN:-127.0.0.1}:8501:8501"
    volumes:
      - type: bind
        source: ${WORKDIR:-../runs/demo}/serving/translator
        target: /models/translator
        read_only: true

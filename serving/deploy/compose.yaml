# The real TF Serving, on the versions of a work folder, and on its canary if it has one:
#   WORKDIR="$PWD/runs/demo" docker compose -f serving/deploy/compose.yaml up
# For versions in a bucket, first start this beside it:
#   keras-transformer follow --model ADDRESS --output $WORKDIR/serving
services:
  translator:
    image: tensorflow/serving:2.16.1
    entrypoint: [bash, /config/start.sh]
    command:
      - --port=8500
      - --rest_api_port=8501
      - --tensorflow_session_config_file=/config/session.config
      # A step's ops are too small to share among cores. Each core runs a batch of its own.
      - --tensorflow_intra_op_parallelism=1
      - --enable_batching
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
      # A call holds a thread while it waits for its batch. By default there are four a core.
      - --grpc_max_threads=512
      - --rest_api_num_threads=64
      - --enable_grpc_healthcheck_service
      # No later version loads while a broken one is retried: by default, for five minutes.
      - --max_num_load_retries=1
      - --load_retry_interval_micros=2000000
      # Clients then look the replicas up again, and so find new ones and leave those that stop.
      - --grpc_channel_arguments=grpc.max_connection_age_ms=10000
    environment:
      # TensorFlow leaves oneDNN off on older CPUs and on AMD's, though it is faster there too.
      # A model in int8 does not load without it.
      TF_ENABLE_ONEDNN_OPTS: "1"
    init: true  # As process 1, TF Serving would ignore SIGTERM.
    restart: unless-stopped
    ports:
      # It has no authentication, so it listens on loopback unless LISTEN says otherwise.
      - "${LISTEN:-127.0.0.1}:8500:8500"
      - "${LISTEN:-127.0.0.1}:8501:8501"
    volumes:
      - type: bind
        source: ${WORKDIR:-../../runs/demo}/serving
        target: /models
        read_only: true
      - type: bind
        source: .
        target: /config
        read_only: true

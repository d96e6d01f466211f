# The claim translator-workdir is yours to make: the volume that holds the pipeline's work folder.
# Replicas and the pipeline share it, so it must be ReadWriteMany. bucket/ needs no such volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: translator
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: translator}
  template:
    metadata:
      labels: {app: translator}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      terminationGracePeriodSeconds: 45
      # TF Serving has no handler for SIGTERM, and as process 1 it would ignore the signal.
      shareProcessNamespace: true
      containers:
        - name: translator
          image: tensorflow/serving:2.16.1
          command: [bash, /config/start.sh]
          args:  # compose.yaml has the reasons.
            - --port=8500
            - --rest_api_port=8501
            - --tensorflow_session_config_file=/config/session.config
            - --tensorflow_intra_op_parallelism=1
            - --enable_batching
            - --batching_parameters_file=/config/batching.config
            - --monitoring_config_file=/config/monitoring.config
            - --grpc_max_threads=512
            - --rest_api_num_threads=64
            - --enable_grpc_healthcheck_service
            - --max_num_load_retries=1
            - --load_retry_interval_micros=2000000
            - --grpc_channel_arguments=grpc.max_connection_age_ms=10000
          env:
            - {name: TF_ENABLE_ONEDNN_OPTS, value: "1"}
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The server listens once its first version has loaded and warmed up.
          startupProbe:
            httpGet: {path: /v1/models/translator/metadata, port: rest}
            periodSeconds: 5
            failureThreshold: 120
          # Metadata needs a loaded version. The status page answers without one.
          readinessProbe:
            httpGet: {path: /v1/models/translator/metadata, port: rest}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: grpc}
          # Time for clients to leave, and for their last calls to finish.
          lifecycle:
            preStop:
              exec: {command: [sleep, "20"]}
          # Two versions are in memory during a release, and a canary is a third.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: workdir, mountPath: /models, subPath: serving, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: workdir
          persistentVolumeClaim: {claimName: translator-workdir, readOnly: true}
        - name: config
          configMap: {name: translator-config}
---
apiVersion: v1
kind: Service
metadata:
  name: translator
spec:
  selector: {app: translator}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
---
# For gRPC. The Service above would send all calls of a client's one connection to one pod. This
# name resolves to every ready pod, and the client takes them in turn.
apiVersion: v1
kind: Service
metadata:
  name: translator-grpc
spec:
  clusterIP: None
  selector: {app: translator}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}

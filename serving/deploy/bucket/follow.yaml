apiVersion: apps/v1
kind: Deployment
metadata:
  name: translator
spec:
  template:
    spec:
      initContainers:  # TF Serving does not start without a version.
        - name: first-version
          image: translator  # Built from the project's Dockerfile.
          command: [keras-transformer, follow, --model=$(RELEASE_DIRECTORY), --output=/work/serving, --once]
          envFrom: [{secretRef: {name: translator-bucket}}]
          volumeMounts: [{name: workdir, mountPath: /work}]
      containers:
        - name: follow
          image: translator
          command: [keras-transformer, follow, --model=$(RELEASE_DIRECTORY), --output=/work/serving]
          envFrom: [{secretRef: {name: translator-bucket}}]
          volumeMounts: [{name: workdir, mountPath: /work}]
      volumes:
        - name: workdir
          persistentVolumeClaim: null
          emptyDir: {}

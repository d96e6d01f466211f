#   kubectl apply -k serving/deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes.yaml
# components: [bucket]    # For versions in a bucket.
configMapGenerator:
  - name: translator-config
    files:
      - start.sh
      - models.config
      - canary.config
      - session.config
      - batching.config
      - monitoring.config

# For versions in a bucket. To use it, add `components: [bucket]` to ../kustomization.yaml.
#
# Each pod copies whole versions to a folder of its own, which TF Serving then watches. The Secret
# translator-bucket is yours to make: RELEASE_DIRECTORY, and the store's variables.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: follow.yaml

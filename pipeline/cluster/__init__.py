"""The pipeline on Kubeflow Pipelines and Vertex AI: its spec, and what each container runs."""

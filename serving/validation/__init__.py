"""Whether TF Serving can run a model."""

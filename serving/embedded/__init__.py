"""The embedded server: TF Serving's protocol, for development and small deployments."""

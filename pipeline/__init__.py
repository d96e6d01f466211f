"""The TFX pipeline: its graph, its runner, and the commands that start it."""

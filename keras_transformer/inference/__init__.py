"""Text in, text out: the translation graph, and the engines that run a model."""

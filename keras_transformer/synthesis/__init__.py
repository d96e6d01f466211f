"""Back-translation and distillation: a model translates text, and the pairs join the corpus."""

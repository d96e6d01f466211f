"""From a model and its tokenizer to a graph that takes raw text, and to a SavedModel."""

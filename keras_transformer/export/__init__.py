"""Writing a model for a runtime: a SavedModel, or CTranslate2's format."""

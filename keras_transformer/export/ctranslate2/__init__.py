"""A model in CTranslate2's format: writing one, and translating with it."""

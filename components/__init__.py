"""TFX components, one a file: artifacts in, a library call, artifacts out.

Components take a `cache_key`, and do not read it. TFX's own key leaves out imported code and the
contents of files, and a parameter is the way to get those in.
"""

from components.artifacts import CorpusApproval, ServedVersion, SubwordVocabulary

# On Kubeflow, TFX imports an artifact's class by its TYPE_NAME, which may have only one dot.
__all__ = ["CorpusApproval", "ServedVersion", "SubwordVocabulary"]

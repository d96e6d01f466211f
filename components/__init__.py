"""TFX components, one a file: artifacts in, a library call, artifacts out.

Components take a `cache_key`. They do not read it: TFX's own key leaves out imported code and file
contents, and a parameter is how those get in.
"""

from components.artifacts import CorpusApproval, ServedVersion, SubwordVocabulary

# On Kubeflow, TFX imports an artifact's class by its TYPE_NAME, which may have only one dot.
__all__ = ["CorpusApproval", "ServedVersion", "SubwordVocabulary"]

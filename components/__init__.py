"""TFX components, one a file: artifacts in, a library call, artifacts out.

Cached components take a `cache_key`. They do not read it: TFX's own key leaves out imported code
and file contents, and a parameter is how those get in.
"""

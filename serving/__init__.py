"""Servers for a folder of versions: the embedded one, and the files and checks for TF Serving."""

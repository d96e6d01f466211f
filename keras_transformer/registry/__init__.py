"""Released models: their manifests, versions, canaries and withdrawals, in a folder."""

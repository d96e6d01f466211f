"""The stages of a run as plain calls, for the components and for `train`."""

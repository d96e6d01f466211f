"""The settings of a run, and how they are read. Imports neither Keras nor TensorFlow."""

"""Which pairs are kept and which dropped, and whether what is left is fit to train on."""

"""Trains variations of one config, and compares them."""

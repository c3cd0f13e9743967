"""Measuring time and memory. `blazarr.profiling` is where these are public."""

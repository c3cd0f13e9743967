"""The parts of the xarray back end."""

"""`PaddedReader`."""

"""Reading and writing values."""

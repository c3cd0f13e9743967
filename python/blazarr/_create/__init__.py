"""Creating arrays."""

"""Jobs on a whole store: copying and verifying."""

"""Arrays and groups, and opening them."""

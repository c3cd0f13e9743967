"""The stores. `blazarr.storage` is where they are public."""

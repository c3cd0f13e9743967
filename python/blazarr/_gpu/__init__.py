"""Arrays on a GPU. `blazarr.cuda` has the public names."""

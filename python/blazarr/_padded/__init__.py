"""`PaddedReader`, which reads items of different sizes at one shape."""

"""The experiments behind every figure in the docs. They use the public API alone."""

"""A file for each lower bound on W_p. docs/exactness.md lists them."""

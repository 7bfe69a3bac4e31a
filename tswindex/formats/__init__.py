"""Readers of users' files. Each names the file, the line and the cause of a fault in a `FormatError`."""

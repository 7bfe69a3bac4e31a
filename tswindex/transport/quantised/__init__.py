"""Rounded-down costs between a query and stored vectors, from 8-bit products, for bounds in many dimensions.

For V vectors in d dimensions, d + 16 bytes stay in memory for each one that a search has needed. One query
takes a table of at most 128 MB, and 12 V bytes.
"""

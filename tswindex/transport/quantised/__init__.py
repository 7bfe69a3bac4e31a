"""Rounded-down costs between a query and stored vectors, from 8-bit products, for bounds in many dimensions.

For V vectors in d dimensions, d + 12 bytes stay in memory for each one that a search has needed. One query
takes a table of at most 128 MB, and 12 V bytes. After many queries, a segment keeps up to 128 MB of columns.
"""

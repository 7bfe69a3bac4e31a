"""Persistence diagrams."""

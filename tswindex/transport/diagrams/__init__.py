"""Persistence diagrams."""

from .ground import DiagramGround

__all__ = ["DiagramGround"]

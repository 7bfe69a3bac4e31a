"""Weighted point clouds."""

from .ground import CloudGround

__all__ = ["CloudGround"]

"""Weighted point clouds."""

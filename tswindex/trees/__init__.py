"""The tree type, and a module for each family that builds trees."""

"""ℓ1 top-k over rows. Nothing here knows of trees or transport."""

"""How well TSW ranks the true neighbours: `Index.compare` and its report."""

"""The experiments of "Tree-Sliced Variants of Wasserstein Distances" (Le et al., NeurIPS 2019)."""

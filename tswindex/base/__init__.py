"""What every other folder builds on: compiling, threads, vectors, sorts, the heap, rounding and layouts."""

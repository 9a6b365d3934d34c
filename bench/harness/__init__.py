"""What the benchmarks share: running, measuring, comparing and printing."""

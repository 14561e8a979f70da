# The gradus command, the examples and the benchmarks.

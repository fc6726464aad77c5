"""Benchmarks of the accuracy, speed and memory use of speech search."""

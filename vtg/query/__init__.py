"""Parsing of a typed query into a tree, and its text embeddings."""

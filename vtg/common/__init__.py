"""Utilities for every stage: files, tables, text and time intervals."""

"""All that is kept of a video, its making and its cache."""

from vtg.index.index import Index, compute_edges

__all__ = ["Index", "compute_edges"]

Index.__module__ = __name__  # the name that pickles hold

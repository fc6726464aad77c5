"""Transcripts from subtitles or audio, and the search for a query's words or topic in them."""

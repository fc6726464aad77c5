"""The text that is written in the frames of a video."""

"""From a model's output to segments, their scores and a result."""

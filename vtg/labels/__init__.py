"""Label and prediction files, and the metrics. No torch."""

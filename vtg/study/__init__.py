"""User studies: study.toml -> design -> screens -> answers -> report. Only the build needs a model."""

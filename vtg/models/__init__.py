"""The papers' models and their checkpoints. The names are defined here, so that listing them does not import torch."""

ZERO_SHOT = "zero-shot"
SHIPPED_NAMES = ("game", "game-shapley", "cca")
MODEL_NAMES = (*SHIPPED_NAMES, ZERO_SHOT)

"""Tone mapping of HLG and PQ video to SDR (ITU-R BT.2100 and BT.2408).

FFmpeg's scaler can do this too, but takes seconds to set up, and most phones record HLG.
"""

from functools import cache

import numpy as np
from av.video.reformatter import ColorTrc
from PIL import Image, ImageFilter

HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
TABLE_SIDE = 33
WHITE_NITS = 203
KNEE = 0.6  # of white: what is brighter is compressed, not clipped
BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def tone_map(pixels: np.ndarray, curve: int) -> np.ndarray:
    """Convert uint8 RGB `pixels` in BT.2020, with a `curve` from `HDR_CURVES`, to uint8 RGB in BT.709."""
    return np.asarray(Image.fromarray(pixels).filter(_build_lookup_table(curve)))


@cache
def _build_lookup_table(curve: int) -> ImageFilter.Color3DLUT:
    signal = np.indices((TABLE_SIDE,) * 3).reshape(3, -1)[::-1].T / (TABLE_SIDE - 1)  # red changes fastest
    nits = _decode_pq(signal) if curve == ColorTrc.SMPTE2084 else _decode_hlg(signal)
    light = np.maximum(nits @ BT2020_TO_BT709.T / WHITE_NITS, 0)
    peak = np.maximum(light.max(1, keepdims=True), KNEE)  # scaling all three alike keeps the hue
    light *= (KNEE + (1 - KNEE) * np.tanh((peak - KNEE) / (1 - KNEE))) / peak
    return ImageFilter.Color3DLUT(TABLE_SIDE, (light ** (1 / 2.4)).astype(np.float32))


def _decode_pq(signal: np.ndarray) -> np.ndarray:
    root = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _decode_hlg(signal: np.ndarray) -> np.ndarray:
    """Return the luminance in nits on the 1,000-nit reference display."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene * (scene @ BT2020_LUMA)[:, None] ** 0.2

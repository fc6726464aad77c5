"""Resource limits. An environment variable overrides each, in the notation of its default."""

import math
import os
import re

from vtg.errors import InputError

BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12, "kib": 2**10, "mib": 2**20, "gib": 2**30}
SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 24 * 3600}
COUNT = {"": 1}


def _read_limit(variable: str, default: str, units: dict[str, int]) -> int:
    text = os.environ.get(variable, "").strip() or default
    parts = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([a-z]*)", text.lower())
    if not parts or parts[2] not in units or not float(parts[1]):
        raise InputError(f"{variable} is {text!r}. Set it to an amount above zero, such as {default}.")
    return math.ceil(round(float(parts[1]) * units[parts[2]], 6))


MAX_UPLOAD_BYTES = _read_limit("VTG_MAX_UPLOAD", "4GB", BYTES)
MAX_DURATION_SECONDS = _read_limit("VTG_MAX_DURATION", "3h", SECONDS)
MAX_PICTURE_PIXELS = _read_limit("VTG_MAX_PIXELS", str(8192 * 4320), COUNT)  # the wider kind of 8K
MAX_FRAMES = _read_limit("VTG_MAX_FRAMES", str(MAX_DURATION_SECONDS * 240), COUNT)
MAX_STALL_SECONDS = _read_limit("VTG_MAX_STALL", "60s", SECONDS)  # of a decoder that makes no progress
MAX_DECODE_SECONDS = _read_limit("VTG_MAX_DECODE", "2h", SECONDS)  # of processor time, to read or convert one video
MAX_QUEUE_SIZE = _read_limit("VTG_MAX_QUEUE", "32", COUNT)
MAX_STORE_BYTES = _read_limit("VTG_MAX_STORE", "20GB", BYTES)
MAX_KEEP_SECONDS = _read_limit("VTG_MAX_KEEP", "1h", SECONDS)


def get_limits() -> dict[str, int]:
    return {name: value for name, value in globals().items() if name.startswith("MAX_")}

"""The exceptions that a call to the Hugging Face Hub can raise."""

from httpx2 import HTTPError
from huggingface_hub.errors import HFValidationError, XetDownloadError

# Proxy failures and interrupted transfers are not OSErrors. Xet, which transfers large files, raises RuntimeError.
HUB_ERRORS = (OSError, HTTPError, HFValidationError, XetDownloadError, RuntimeError)

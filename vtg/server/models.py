"""The models that the app offers. The page can be served while they load."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from vtg.errors import InputError, ModelError, summarize_error
from vtg.models import MODEL_NAMES

if TYPE_CHECKING:
    from vtg.grounder import Grounder

LOAD_FAILED_MESSAGE = "The server could not load its model. Try again later; if the server is yours, its log says why."

log = logging.getLogger(__name__)


class ModelRegistry:
    """The default model `name`, which `load` returns, and the shipped models that share its backbone."""

    def __init__(self, name: str, load: Callable[[], "Grounder"]) -> None:
        self.names, self._load = list(dict.fromkeys([name, *MODEL_NAMES])), load
        self.grounders: dict[str, Grounder] = {}  # empty until loaded
        self._lock = threading.Lock()

    @classmethod
    def from_grounder(cls, grounder: "Grounder") -> "ModelRegistry":
        models = cls(grounder.name, lambda: grounder)
        models.get_grounder()
        return models

    def get_grounder(self, name: str | None = None) -> "Grounder":
        """Return the model `name`, or the default. Blocks while loading, and retries a load that has failed."""
        with self._lock:
            if not self.grounders:
                self.grounders = self._load_grounders()
                self.names = list(self.grounders)
        if (name := self.names[0] if name is None else name) not in self.grounders:
            raise ModelError(f"There is no model {name!r} here. Choose from: {', '.join(self.names)}.")
        return self.grounders[name]

    def load_in_background(self) -> None:
        def load_quietly() -> None:
            with suppress(ModelError):  # already logged
                self.get_grounder()

        threading.Thread(target=load_quietly, daemon=True).start()

    def _load_grounders(self) -> dict[str, "Grounder"]:
        try:
            default = self._load()
        except Exception as error:  # its message may name the server's paths
            is_expected = isinstance(error, InputError)
            cause = error if is_expected else summarize_error(error)
            log.error("The model could not be loaded. %s", cause, exc_info=not is_expected)
            raise ModelError(LOAD_FAILED_MESSAGE) from None
        grounders = {self.names[0]: default}
        for name in self.names[1:]:
            with suppress(ModelError):  # trained on another backbone
                grounders[name] = default.with_model(name)
        return grounders

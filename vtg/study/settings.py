"""The schema of study.toml. templates/study.toml explains each setting."""

import tomllib
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from vtg.common.tables import format_validation_errors, read_text
from vtg.errors import DataError

SETTINGS_FILE = "study.toml"

Task = Literal["mark", "rate", "compare"]
TASKS: tuple[Task, ...] = ("mark", "rate", "compare")  # marking comes before any model's answer is shown
Text = Annotated[str, Field(min_length=1)]
_LOWERCASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Condition(_Table):
    name: Text
    model: Text | None = None
    predictions: Text | None = None
    control: Annotated[Literal["random", "start", "middle"], _LOWERCASE] | None = None
    overlay: bool = False
    maps: bool = False  # outlines the regions of the frame that match the overlay's words

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if [self.model, self.predictions, self.control].count(None) != 2:
            raise ValueError(f"give {self.name!r} exactly one of model, predictions and control")
        if self.maps and not self.overlay:
            raise ValueError(f"the word maps are part of the overlay; give {self.name!r} overlay = true as well")
        return self

    @property
    def source(self) -> str:
        """Two conditions with one source show the same segments."""
        kind = "model" if self.model else "file" if self.predictions else "control"
        return f"{kind} {self.model or self.predictions or self.control}"


class Practice(_Table):
    video: Text
    query: Text


class Completion(_Table):
    code: str = ""
    url: str = ""

    @model_validator(mode="after")
    def _extract_code(self) -> Self:
        if self.url and not self.url.startswith(("https://", "http://")):
            raise ValueError("the url must begin with https://")
        [code_in_url, *_] = parse_qs(urlsplit(self.url).query).get("cc", [self.code])
        if self.code not in ("", code_in_url):
            raise ValueError(f"the code is {self.code} but the url has cc={code_in_url}; keep one")
        self.code = code_in_url
        return self


class Exclusion(_Table):
    unfinished: bool = True
    max_failed_checks: int = Field(default=0, ge=0)
    min_median_seconds: float = Field(default=0, ge=0)


class Protocol(_Table):
    """The settings that determine what participants see. They are stored in the design."""

    format: Literal[1]
    title: Text
    consent: Text
    instructions: Text
    tasks: list[Annotated[Task, _LOWERCASE]] = Field(min_length=1)
    conditions: list[Condition] = []
    pairs: list[tuple[str, str]] = []
    overlay_model: Text = "game"
    items_per_participant: int | None = Field(default=None, ge=1)
    attention_checks: int = Field(default=2, ge=0, le=20)
    practice: Practice | None = None
    seed: int = 1

    @field_validator("tasks")
    @classmethod
    def _sort_tasks(cls, tasks: list[Task]) -> list[Task]:
        return [task for task in TASKS if task in tasks]

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        names = [condition.name for condition in self.conditions]
        errors = [f"two conditions are named {name!r}; rename one" for name in set(names) if names.count(name) > 1]
        for task, min_count in (("rate", 1), ("compare", 2)):
            if task in self.tasks and len(names) < min_count:
                errors.append(f"the task {task!r} needs {min_count} or more [[conditions]]")
        for pair in self.pairs:
            if len(set(pair) & set(names)) < 2:
                errors.append(f"the pair {list(pair)} must name two of the conditions {names}")
        if errors:
            raise ValueError(" | ".join(errors))
        return self

    @property
    def compared_pairs(self) -> list[tuple[str, str]]:
        """Each pair once, in the order of the conditions."""
        chosen = [set(pair) for pair in self.pairs]
        all_pairs = combinations([condition.name for condition in self.conditions], 2)
        return [pair for pair in all_pairs if not chosen or set(pair) in chosen]


class Settings(Protocol):
    """The protocol, and the settings that may change while a study runs."""

    items: Text = "items.csv"
    videos: Text = "videos"
    max_participants: int = Field(default=1000, ge=1)
    bucket: Annotated[str, AfterValidator(lambda name: name.removeprefix("hf://buckets/").strip("/"))] = ""
    completion: Completion = Completion()
    exclude: Exclusion = Exclusion()

    @model_validator(mode="before")
    @classmethod
    def _hoist_top_level_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Move a top-level setting out of a table: TOML assigns a line appended to the file to the last [table]."""
        for value in list(settings.values()):
            for table in value if isinstance(value, list) else [value]:
                for name in sorted(cls.model_fields.keys() & table.keys()) if isinstance(table, dict) else ():
                    if name in settings:
                        raise ValueError(f"{name} is set twice; keep the line near the top of the file")
                    settings[name] = table.pop(name)
        return settings

    @property
    def protocol(self) -> Protocol:
        return Protocol(**self.model_dump(include=set(Protocol.model_fields)))


def read_settings(directory: Path) -> Settings:
    if not (directory / SETTINGS_FILE).exists():
        raise DataError(f"{directory.resolve().name} has no {SETTINGS_FILE}; create a study with `vtg study init`")
    text = read_text(directory / SETTINGS_FILE).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        remedy = 'write each setting as name = "text", with straight quotes, and with / in paths'
        raise DataError(f"{SETTINGS_FILE}: {error}; {remedy}") from None
    except ValidationError as error:
        raise DataError(f"{SETTINGS_FILE}: {' | '.join(format_validation_errors(error))}") from None

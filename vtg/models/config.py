"""The hyperparameters that are needed to build a model before its weights are loaded."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

GameIndex = Literal["banzhaf", "shapley"]
Level = Literal["word", "phrase", "sentence"]


class _Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dimension: int = 0  # of the backbone's space
    foreign_dimension: int | None = None  # of features from another space, which a learned projection brings in
    width: int = Field(default=64, ge=8, multiple_of=8)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    spread: float | None = (
        None  # `Model.compute_spread` over the training frames; without it, each video's own is taken
    )
    similarity_map: tuple[float, float] | None = Field(default=None, exclude=True)  # unused; in earlier checkpoints


class GameConfig(_Config):
    kind: Literal["game"] = "game"
    index: GameIndex = "banzhaf"
    video_game: bool = True
    query_game: bool = True
    levels: tuple[Level, ...] = Field(default=("word", "phrase", "sentence"), min_length=1)


class CcaConfig(_Config):
    kind: Literal["cca"] = "cca"
    concepts: tuple[str, ...] = ()
    visual_commonsense: bool = True
    text_commonsense: bool = True
    complementary: bool = True  # two common spaces, or only the one that commonsense guides
    positions: bool = True  # whether a proposal's position in its video is a feature


Config = Annotated[GameConfig | CcaConfig, Field(discriminator="kind")]

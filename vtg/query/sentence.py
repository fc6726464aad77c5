"""A sentence's embeddings: one for the whole, and one for each content word."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from vtg.backbone import TextEncoder
from vtg.errors import QueryError
from vtg.query.stop_words import detect_language, load_stop_words
from vtg.query.words import MAX_QUERY_CHARACTERS, split_words, strip_query

MAX_CACHED_TEXTS = 8192


class Text(NamedTuple):
    """One input of the text encoder."""

    text: str
    is_part: bool = True  # a word or phrase, which the encoder may process with less padding


@dataclass(frozen=True)
class Sentence:
    text: str  # the encoder's input
    words: list[str]  # as typed
    playing: list[int]  # the positions of the content words, which are the players of the games

    @property
    def players(self) -> list[str]:
        return [self.words[position].lower() for position in self.playing]

    @property
    def texts(self) -> list[Text]:
        return [Text(self.text, is_part=False), *map(Text, self.players)]


@dataclass(frozen=True)
class Texts:
    """The embeddings of a batch of sentences."""

    sentences: Tensor  # (B, D), unit length
    words: Tensor  # (B, M, D), unit length, padded with zeros


def parse(query: str, encoder: TextEncoder, truncate: bool = False) -> Sentence:
    """Split `query` into words. Raises `QueryError` if it has none, or too many tokens and `truncate` is false."""
    text = strip_query(query[:MAX_QUERY_CHARACTERS] if truncate else query)
    if (count := len(encoder.tokenize([text])[0])) > encoder.max_tokens:
        if truncate:
            return parse(text[: len(text) * (encoder.max_tokens - 1) // count], encoder, truncate)
        raise QueryError(
            f"The query is {count} tokens long and the model reads {encoder.max_tokens}, about "
            f"{encoder.max_tokens * 3 // 4} English words. Shorten it."
        )
    words = split_words(text)
    stop_words = load_stop_words(detect_language([word.lower() for word in words]))
    content = [position for position, word in enumerate(words) if word.lower() not in stop_words]
    return Sentence(text.lower(), words, content or list(range(len(words))))


class EmbeddingCache:
    """A thread-safe LRU cache around the text encoder. Consecutive queries often share words."""

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder = encoder
        self.vectors: OrderedDict[Text, Tensor] = OrderedDict()
        self.lock = threading.Lock()

    def embed(self, sentence: Sentence) -> Texts:
        vectors = self.get_embeddings(sentence.texts)
        return Texts(vectors[:1], vectors[None, 1:])

    def get_embeddings(self, texts: Sequence[Text]) -> Tensor:
        """Return the `(len(texts), D)` embeddings, encoding the missing ones in one batch."""
        with self.lock:
            known = {text: self.vectors.pop(text) for text in set(texts) if text in self.vectors}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= zip(new, self.encoder(*zip(*new, strict=True)), strict=True)
        with self.lock:
            self.vectors.update(known)
            while len(self.vectors) > MAX_CACHED_TEXTS:
                self.vectors.popitem(last=False)
        return torch.stack([known[text] for text in texts])

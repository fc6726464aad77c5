"""Tokenization that matches the backbone's tokenizer.json exactly, without building its whole vocabulary.

Building SigLIP 2's 256,000 tokens and 580,000 merges takes as long as importing torch. But a merge can only apply if
the token that it produces occurs in the text. So each text gets its own tokenizer, with only those tokens and merges.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from vtg.backbone.weight_cache import Arrays, load_or_compute

TABLES_VERSION = 1


def load_tokenizer(path: Path) -> tuple[Callable[[str], Encoding], int | None]:
    """Return a function that tokenizes one text without padding, and the padding id if `path` defines one."""
    encode: Callable[[str], Encoding]
    status = path.stat()
    inputs = (TABLES_VERSION, str(path), status.st_size, status.st_mtime_ns)
    if tables := load_or_compute("tokens", inputs, lambda: _build_tables(json.loads(path.read_bytes()))):
        subset = _SubsetTokenizer(tables)
        encode, padding = subset.encode, subset.spec.get("padding")
    else:
        tokenizer = Tokenizer.from_file(str(path))
        padding = tokenizer.padding
        encode = _disable_extras(tokenizer).encode
    return encode, padding["pad_id"] if padding else None


class _SubsetTokenizer:
    def __init__(self, tables: Arrays) -> None:
        self.spec, self.tokens = json.loads(tables["json"].tobytes())
        self.merges, self.starts = tables["merges"], tables["starts"]
        self.ids = dict(zip(self.tokens, range(len(self.tokens)), strict=True))
        self.longest = max(map(len, self.tokens))
        self.normalize = self._build_tokenizer(set()).normalizer.normalize_str

    def encode(self, text: str) -> Encoding:
        parts = set()
        for form in {text, self.normalize(text)}:
            parts |= {f"<0x{byte:02X}>" for byte in form.encode()}  # byte fallback tokens
            spans = ((start, start + length) for start in range(len(form)) for length in range(1, self.longest + 1))
            parts |= self.ids.keys() & (form[start:end] for start, end in spans)
        return self._build_tokenizer(parts).encode(text)

    def _build_tokenizer(self, parts: set[str]) -> Tokenizer:
        model = self.spec["model"]
        vocabulary = {part: self.ids[part] for part in (*parts, model["unk_token"]) if part in self.ids}
        rows = sorted(row for n in vocabulary.values() for row in self.merges[slice(*self.starts[n : n + 2])].tolist())
        pairs = [(self.tokens[left], self.tokens[right]) for _, left, right in rows]
        merges = [pair for pair in pairs if pair[0] in vocabulary and pair[1] in vocabulary]
        added = [token for token in self.spec["added_tokens"] if token["content"] in vocabulary]
        spec = self.spec | {"added_tokens": added, "model": model | {"vocab": vocabulary, "merges": merges}}
        return _disable_extras(Tokenizer.from_str(json.dumps(spec)))


def _build_tables(spec: dict[str, Any]) -> Arrays:
    """Return the tokens by id, and the merges as (rank, left, right), sorted by the token that they produce.

    The result is empty for other kinds of tokenizer than SigLIP 2's, whose tokens need not be substrings of the text.
    """
    model = spec["model"]
    kinds = [(spec.get(part) or {}).get("type") for part in ("normalizer", "pre_tokenizer", "model")]
    marks_words = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if kinds != ["Replace", "Split", "BPE"] or marks_words:
        return {}
    ids = model.pop("vocab")
    tokens = sorted(ids, key=ids.get)
    if ids[tokens[-1]] != len(tokens) - 1 or any(token["content"] not in ids for token in spec["added_tokens"]):
        return {}
    pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in model.pop("merges"))
    rows = np.array([(ids[a + b], rank, ids[a], ids[b]) for rank, (a, b) in enumerate(pairs)], np.int32).reshape(-1, 4)
    rows = rows[rows[:, 0].argsort()]
    starts = rows[:, 0].searchsorted(np.arange(len(tokens) + 1))
    text = np.frombuffer(json.dumps([spec, tokens]).encode(), np.uint8)
    return {"json": text, "merges": rows[:, 1:], "starts": starts}


def _disable_extras(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a typed "<eos>" is text
    return tokenizer

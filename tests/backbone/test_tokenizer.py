"""The per-text subset tokenizer, compared with the full one."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from vtg.backbone import Source
from vtg.backbone.tokenizer import load_tokenizer

pytestmark = pytest.mark.slow

PIECES = [
    " ",
    "  ",
    "▁",
    "\n",
    "\t",
    "<eos>",
    "<unused3>",
    "<b>",
    "<0x41>",
    "the",
    "ing",
    "aaa",
    "狮子",
    "🙂",
    "ß",
    "\0",
]


@pytest.fixture(scope="module")
def tokenizers():
    path = Source.find().directory / "tokenizer.json"
    reference = Tokenizer.from_file(str(path))
    reference.no_padding()
    reference.encode_special_tokens = True
    return load_tokenizer(path)[0], reference.encode


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6) | st.text("etaoinsr ", max_size=20)).map("".join))
@example("zwei kinder spielen im schnee, while a donaudampfschifffahrtskapitän 在岩石上休息")
@example(" " * 70 + "-" * 70)
def test_any_text_gets_the_same_tokens_at_the_same_offsets(tokenizers, text):
    actual, reference = (encode(text) for encode in tokenizers)
    assert (actual.ids, actual.offsets) == (reference.ids, reference.offsets)

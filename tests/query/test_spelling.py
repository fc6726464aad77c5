"""The parts of parsing that need the backbone's tokenizer."""

import pytest

from vtg.errors import QueryError
from vtg.query.parser import parse_query
from vtg.query.tree import Leaf


@pytest.fixture
def encoder(grounder):
    return grounder.backbone.text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("two peaople in a kitcen", "“two people in a kitchen”"),
        ("Umbrela", "“umbrella”"),
        ("a zebar befoer the Lion", "“a zebra” before “the lion”"),
        ("a red mototcycle", "“a red motorcycle”"),
        ("he says peaople", "“peaople” is said"),
    ],
)
def test_spelling_is_corrected_for_the_visual_source(encoder, query, expected):
    assert parse_query(query, encoder).understood == expected


@pytest.mark.parametrize(
    "query",
    ["a tapir near toucans", "cochon", "gritar", "elefante", "girafe", "ein Junge und der Traktorr", "Totoro", "狮子"],
)
def test_rare_words_names_and_other_languages_are_not_corrected(encoder, query):
    parsed = parse_query(query, encoder)
    assert (parsed.tree.text, parsed.understood) == (query.lower(), "")


def test_typed_spelling_stays_available(encoder):
    parsed = parse_query("a Cheetha", encoder)
    assert (parsed.words, parsed.tree) == (["a", "cheetah"], Leaf("a cheetah", verbatim="a Cheetha"))
    assert parse_query("no cheetha", encoder, literal=True).tree == Leaf("no cheetha")


@pytest.mark.parametrize(
    ("query", "word"),
    [("my cat Luna", "Luna"), ("margaret waves", "Margaret"), ("six teddy bears", "six"), ("a xqzvk", "xqzvk")],
)
def test_unverifiable_word_is_noted_for_the_visual_source(encoder, query, word):
    parsed = parse_query(query, encoder)
    assert (len(parsed.notes), parsed.text_notes) == (1, []) and f"“{word}”" in parsed.notes[0]


@pytest.mark.parametrize("query", ["the Eiffel Tower", "my cat sleeping", "four dogs", "he mentions Margaret"])
def test_verifiable_query_has_no_note(encoder, query):
    assert parse_query(query, encoder).notes == []


@pytest.mark.parametrize("query", ["", "?!", "dog " * 70, "he says " + " or ".join(f'"w{n}"' for n in range(100))])
def test_empty_or_long_query_is_refused(encoder, query):
    with pytest.raises(QueryError):
        parse_query(query, encoder)

"""Splitting a description into terms: the content words and compounds that each get a row of their own."""

from dataclasses import dataclass

from vtg.query import english
from vtg.query.stop_words import detect_language, load_stop_words
from vtg.query.words import split_words

_VISIBILITY_WORDS = english.split_set("seen shown visible appear appears")
# Compounds that do not look like their two words together.
_COMPOUNDS = frozenset(
    """
    teddy bear, polar bear, hot dog, traffic light, traffic jam, fire hydrant, fire truck, fire engine, stop sign,
    parking meter, parking lot, car park, ice cream, ice hockey, cell phone, mobile phone, remote control, hair dryer,
    hair drier, washing machine, sewing machine, vending machine, vacuum cleaner, living room, dining room,
    dining table, coffee table, swimming pool, roller coaster, ferris wheel, guinea pig, sea lion, french fries,
    french bulldog, peanut butter, cream cheese, table tennis, ping pong, martial arts, tai chi, first aid, high five,
    baseball bat, baseball glove, tennis racket, sports ball, wine glass, potted plant, light bulb, walking stick,
    frying pan, cutting board, chopping board, pie chart, bar chart, gas station, zebra crossing, trash can, t shirt,
    close up, video game, video call, credit card, playing card, christmas tree, palm tree, press conference,
    police officer, security guard, air balloon, jet ski, paper towel, toilet paper, steering wheel, tea pot
    """.replace("\n    ", " ")
    .strip()
    .split(", ")
)


@dataclass(frozen=True)
class Term:
    text: str  # lower case
    is_object: bool  # false for verbs, colours and numbers, which have no position in a frame


def split_terms(text: str) -> list[Term]:
    """Return the terms of `text` in order. If it has only stop words, each of them is a term."""
    words = split_words(text.lower())
    stop_words = load_stop_words(detect_language(words)) | _VISIBILITY_WORDS
    terms, position = [], 0
    while position < len(words):
        word, pair = words[position], " ".join(words[position : position + 2])
        if _COMPOUNDS & {pair, pair.removesuffix("s")}:
            terms.append(Term(pair, is_object=True))
            position += 1
        elif word not in stop_words:
            terms.append(Term(word, is_object=not (is_verb(words, position) or _is_attribute(words, position))))
        position += 1
    return terms or [Term(word, is_object=False) for word in words]


def is_verb(words: list[str], position: int) -> bool:
    """Return whether `words[position]` is evidently an English verb. An ambiguous word counts as a noun."""
    previous, word, following = ["", *words, ""][position : position + 3]
    if previous in english.ARTICLES or previous == "of" or previous in english.COLOURS:
        return False
    if english.is_gerund(word):
        return f"{word} {following}" not in _COMPOUNDS
    if word not in english.VERBS:
        return word.endswith("s") and word not in english.FUNCTION_WORDS and previous in english.PEOPLE
    has_subject = previous in english.SUBJECT_PRONOUNS or previous in english.PEOPLE
    has_object = following in english.ARTICLES or following in english.PARTICLES
    return has_subject or has_object or word.endswith("ed") or word in english.UNAMBIGUOUS_VERBS


def _is_attribute(words: list[str], position: int) -> bool:
    word = words[position]
    if word == "orange":  # the fruit, unless a noun follows
        return position + 1 < len(words) and words[position + 1] not in english.FUNCTION_WORDS
    return word in english.COLOURS or word in english.NUMBERS or word[0].isdigit()

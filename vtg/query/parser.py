"""The entry point of the package: from a typed query to its tree, and the notes on what cannot be checked."""

from dataclasses import dataclass

import regex

from vtg.backbone import TextEncoder
from vtg.query import english, spelling
from vtg.query.grammar import Parser
from vtg.query.lexer import tokenize_query
from vtg.query.sentence import parse
from vtg.query.stop_words import detect_language, find_foreign_operators
from vtg.query.terms import split_terms
from vtg.query.tree import Leaf, Node, list_leaves
from vtg.query.words import normalize_query, split_words, strip_query

MAX_COUNT = 4  # the backbone cannot distinguish larger numbers of objects
# A word that names the noun before it, however common it is otherwise: "my dog Pepper".
_APPOSITION = regex.compile(
    r"\b(?:named|called|(?:my|our) (?:cat|dog|puppy|kitten|horse|son|daughter|friend|wife|husband|brother|sister|aunt"
    r"|uncle|cousin|nephew|niece|colleague|grand\w+)) (\w+)"
)
_OPEN_QUESTION = regex.compile(r"^(?:how (?:many|much|long|often|old)|who|whose|why|what(?! an? )|which)\b")


@dataclass(frozen=True)
class ParsedQuery:
    """A parsed query.

    Attributes:
        words: The words as typed, with their spelling corrected.
        tree: The syntax tree.
        understood: The tree in words; empty if the query is searched as typed.
        notes: What cannot be followed or checked. The confidence of an answer with notes stays under 70%.
        text_notes: The subset of `notes` that also applies to a match in OCR text or speech, which does check names.
    """

    words: list[str]
    tree: Node
    understood: str
    notes: list[str]
    text_notes: list[str]

    @property
    def leaves(self) -> list[Leaf]:
        return list_leaves(self.tree)


def parse_query(query: str, encoder: TextEncoder, *, literal: bool = False) -> ParsedQuery:
    """Parse `query`. With `literal`, the tree is one leaf with the words as typed.

    Raises:
        QueryError: If `query` has no words, or more tokens than `encoder` reads.
    """
    typed_words, tidied = parse(query, encoder).words, strip_query(query)
    is_english = detect_language([word.lower() for word in typed_words]) == "english"
    corrections = {
        word: corrected
        for word in typed_words
        if is_english and not literal and (corrected := spelling.correct_spelling(word.lower(), encoder))
    }
    tree, text_notes = parse_text(normalize_query(query), corrections)
    if literal:
        tree = Leaf(tidied.lower(), verbatim=tidied)
    notes = list(text_notes)
    for leaf in list_leaves(tree):
        if "visual" not in leaf.sources:  # spoken and written words are searched as typed
            corrections = {word: corrections[word] for word in corrections.keys() - split_words(leaf.verbatim)}
        elif is_english:
            notes += _check_words(leaf.text, encoder)
    words = [corrections.get(word, word) for word in typed_words]
    is_visual_leaf = isinstance(tree, Leaf) and "visual" in tree.sources
    is_unchanged = is_visual_leaf and split_words(str(tree)) == split_words(tidied.lower())
    return ParsedQuery(words, tree, "" if is_unchanged else str(tree), list(dict.fromkeys(notes)), text_notes)


def parse_text(text: str, corrections: dict[str, str] | None = None) -> tuple[Node, list[str]]:
    """Return the tree of the normalized `text`, and a note for each operator that is not one of its nodes.

    `corrections` maps misspelt words to their replacements, which `Leaf.verbatim` does not get.
    """
    tokens = tokenize_query(text, corrections or {})
    words = split_words(" ".join(token.lower for token in tokens if token.kind != "quote"))
    whole = Leaf(strip_query(text).lower(), verbatim=strip_query(text))
    parser = Parser()
    if detect_language(words) == "english":
        tree = parser.parse_query(tokens) or whole
    else:
        quotes = [token for token in tokens if token.kind == "quote"]
        parser.unsupported += [token.lower for token in tokens if token.window or token.kind == "unsupported"]
        tree = parser.parse_query(quotes) or whole
    for leaf in list_leaves(tree):
        if "visual" in leaf.sources:
            parser.unsupported += _OPEN_QUESTION.findall(leaf.text) + find_foreign_operators(split_words(leaf.text))
    unsupported = dict.fromkeys(parser.unsupported)
    notes = [f"vtg cannot follow “{word}” here, so it took the words as they stand." for word in unsupported]
    return tree, notes + list(dict.fromkeys(parser.notes))


def _check_words(text: str, encoder: TextEncoder) -> list[str]:
    """Return a note for each large number, name and unknown word in the English description `text`."""
    notes, words = [], split_words(text)
    nouns = {word for term in split_terms(text) if term.is_object for word in term.text.split()}
    determiner = ""
    for position, word in enumerate(words):
        count = int(word) if word.isdecimal() else english.NUMBERS.get(word, 0)
        if count > MAX_COUNT and nouns.intersection(words[position + 1 : position + 3]):
            notes.append(f"vtg cannot count beyond {MAX_COUNT}, so it cannot be sure of “{word}”.")
        if word not in nouns:
            determiner = determiner if word in english.COLOURS else word
        elif spelling.is_unknown(word, encoder):
            notes.append(f"vtg does not know the word “{word}”.")
        else:
            # After an article, a name denotes a kind of object or a landmark: "the Eiffel Tower".
            is_name = determiner not in ("a", "an", "the") and spelling.is_name(word, encoder)
            if is_name or word in _APPOSITION.findall(text):
                notes.append(f"vtg cannot check names, such as “{word.title()}”.")
    return notes

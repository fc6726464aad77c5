"""The grammar: a recursive-descent parser from tokens to a tree.

From the loosest binding to the tightest:

    query       = [ordinal] sequence {window}
    sequence    = clauses {("before" | "after") query}
    clauses     = clause {("or" | "and" | "but" | "while" | "when" | ",") clause}
    clause      = speaker speech-verb words | [description] negation description | description
    description = leaf {("or" | "and") leaf}

Only tokens of the kind "word" are ever discarded. An operator that no rule consumes ends in a leaf, which reports it.
"""

from collections.abc import Container
from dataclasses import replace
from typing import cast

import regex

from vtg.query import english
from vtg.query.lexer import ORDINAL_VALUES, SPEECH_KINDS, TEXT_CARRIER, Token, join_tokens, make_word
from vtg.query.terms import is_verb, split_terms
from vtg.query.tree import ALL_SOURCES, TEXT_SOURCES, After, And, Before, Leaf, Manner, Node, Not, Nth, Or
from vtg.query.wrappers import IN_VIEW, MOMENT, PICTURE, find_content_span
from vtg.result import SourceName

MAX_OPERAND_WORDS = 10  # in a longer description, an operator is seldom meant as one
MAX_OBJECT_TERMS = 2
MAX_SPEAKER_WORDS = 5  # a longer subject describes the frame

_NEGATIONS = ("absent", "outside", "nobody", "without", "not")
_CONJUNCTIONS = english.split_set("and but while whilst when whenever where as , with")
_LINKS = english.PREPOSITIONS - {"of"}  # these end a noun phrase
_FILLERS = english.FUNCTION_WORDS - english.ARTICLES
_SPEAKER = regex.compile(r"\b(?:i|we|you|s?he|they|(?:any|some)(?:one|body)|speaker|narrator|presenter|host|voice)\b")
_ON_SCREEN = r"(?:(?:is |are )?(?:written|displayed|printed|shown) )?on[ -](?:the )?screen|is displayed"
_VAGUE_TOPIC = regex.compile(r"(?:something|anything|it|this|that|things|stuff|to|with)(?: (?:to|in|on|with)\b.*)?|,*")
# A description that names written words: "caption Boston", "the screen shows game over", "Dreamville neon sign".
_NAMED_TEXT = regex.compile(
    rf"(?:(?:the|an?|on-screen) )?(?:(?:text|caption|subtitle|label|heading|headline|name|number)(?! of\b)(?:,| with)?"
    rf"|{TEXT_CARRIER} (?:show|display)(?:s|ing)) (?P<words>.+)|(?:(?:the|an?) )?(?P<words>.+)(?<!\b(?:an?|the|of)) "
    r"(?:sign|dialog|button|option|prompt|label|caption|subtitle|title|banner|message|pop-?up|tab|panel|heading)",
    regex.IGNORECASE,
)
_EVENTS = english.split_set("game match race fight show war storm win goal performance event meal")
_PRONOUN_NOUNS = {"he": "a man", "him": "a man", "she": "a woman", "her": "a woman", "they": "people", "them": "people"}
_PRONOUN_NOUNS |= dict.fromkeys(english.ANYONE, "a person")
_GENERIC_WORD = regex.compile(
    rf"{MOMENT}|{PICTURE}|{IN_VIEW}|what's|whatever|(?:any|every)?thing|everywhere|one|next|previous|comes?|came"
    r"|happen(?:s|ed|ing)?|appears?|see|video|footage|else|yet|anymore|more|going|sight|view|[^\w\p{So}]+"
)

type Tokens = list[Token]


class Parser:
    """Parses one query. `unsupported` collects the operator words that became part of a leaf, and `notes` the rest."""

    def __init__(self) -> None:
        self.unsupported: list[str] = []
        self.notes: list[str] = []
        self._previous_text_leaf: Leaf | None = None  # a later bare quote has the same sources

    def parse_query(self, tokens: Tokens) -> Node | None:
        """Return the tree of `tokens`, or None if they mean any scene."""
        for left, conjunction, right in _split_at_words(tokens, {"or", "and"}):
            kinds = ("window", "ordinal", "before", "after") if conjunction == "or" else ("window", "ordinal")
            # "After 0:10 and before 0:20" is an intersection, and "at 0:10 and at 0:20" a union.
            narrows = conjunction == "and" and regex.match("after|before|until|not", _to_text(right))
            if _has_kind(left, *kinds) and _has_kind(right, *kinds) and not narrows:
                sides = _share_description(left, right), _share_description(right, left)
                return _combine(Or, *map(self.parse_query, sides))
        windows = [token.window for token in tokens if token.window]
        tokens, ordinal = _extract_ordinal([token for token in tokens if not token.window])
        node = self._parse_sequence(tokens)
        for window in windows:
            node = replace(window, operand=node)
        return Nth(node, ordinal) if ordinal else node

    def _parse_sequence(self, tokens: Tokens) -> Node | None:
        for position in reversed(range(len(tokens))):
            target, token, anchor = tokens[:position], tokens[position], tokens[position + 1 :]
            if token.kind == "then" and not (_has_verb(tokens) or _is_generic(target) or _is_generic(anchor)):
                target, anchor = anchor, target
            elif token.kind not in ("before", "after") or _is_reported_speech(target):
                continue
            if _is_generic(target) and (parts := next(iter(_split_at_words(anchor, {","})), None)):
                anchor, target = parts[0], parts[2]  # "after the bird, a rabbit"
            if token.kind == "after" and regex.search(r"(?:gone|left|disappeared)$", _to_text(anchor[-1:])):
                anchor = anchor[:-1]  # "after the dog has left" is after the dog
            if not _is_generic(target) and _is_circumstance(target, anchor):
                tokens = [*tokens[:position], replace(token, kind="word"), *tokens[position + 1 :]]
            elif _is_anchor(anchor) and max(len(_strip_wrappers(target)), len(anchor)) <= MAX_OPERAND_WORDS:
                operand = self._parse_sequence(target)
                anchor_node = self.parse_query(anchor) or Leaf(_to_text(anchor))
                return (Before if token.kind == "before" else After)(operand, anchor_node)
        return self._parse_clauses(tokens)

    def _parse_clauses(self, tokens: Tokens) -> Node | None:
        tokens = _strip_wrappers(tokens)
        if _is_generic([token for token in tokens if token.kind != "unsupported"]):
            self._report_operators(tokens)
            return None
        for words, operator in (({"or"}, Or), (_CONJUNCTIONS, And)):
            for left, conjunction, right in _split_at_words(tokens, words):
                if _is_clause_boundary(left, conjunction, right):
                    return _combine(operator, self._parse_clauses(left), self._parse_clauses(right))
        return self._parse_speech(tokens) or self._parse_negation(tokens) or self._parse_description(tokens)

    def _parse_speech(self, tokens: Tokens) -> Node | None:
        """Parse "he says X", "a sign that says X" and "X is mentioned"."""
        if (position := _find_kind(tokens, *SPEECH_KINDS)) is None:
            return None
        subject, verb, words = tokens[:position], tokens[position], tokens[position + 1 :]
        negations = [token for token in subject if token.kind in _NEGATIONS]
        subject = [token for token in subject if token.kind not in _NEGATIONS]
        is_located = verb.lower == "written" and bool(_find_words(words[:1], english.PREPOSITIONS))
        if not words or is_located or regex.fullmatch(_ON_SCREEN, _to_text(words)):  # passive
            if not regex.search(r"(?:ed|said|spoken|written|up)\b", verb.lower) or _SPEAKER.search(_to_text(subject)):
                return None
            start = max(_find_words(subject, {"with"}), default=-1) + 1  # "a van with FedEx written on it"
            subject, words = words, _strip_wrappers(subject[start:])
        elif verb.kind == "quotation" and words[-1].kind in SPEECH_KINDS:  # "the word budget is said"
            verb, words = replace(words[-1], kind=verb.kind), _strip_wrappers(words[:-1])
        elif words[0].kind == "quotation":  # "he mentions the word budget"
            words = words[1:]
        if _VAGUE_TOPIC.fullmatch(_to_text(words)):
            return None
        sources = _choose_sources(_to_text(subject), verb.lower, _to_text(tokens))
        manner = cast(Manner, verb.kind)
        self._report_operators(subject)
        if sources == ("speech",) and not negations and not _asks_for_words(tokens):
            return Leaf(_to_text(tokens), ("visual", "speech"), manner, join_tokens(words))
        node = self._parse_phrases(words, sources, manner)
        return Not(node) if len(negations) % 2 else node

    def _parse_phrases(self, tokens: Tokens, sources: tuple[SourceName, ...], manner: Manner) -> Node:
        """Parse what is said or written. Operator words in it are searched for like any other word."""
        if quotes := [token for token in tokens if token.kind == "quote"]:
            self._report_operators(tokens)
            manner = "quotation" if manner == "statement" else manner
            phrases = [phrase.strip() for quote in quotes for phrase in quote.text.split("|") if phrase.strip()]
        else:
            text = regex.sub(rf"(?i) (?:{_ON_SCREEN}|on it|on them)$", "", join_tokens(tokens))
            phrases = text.split(" or ")
            if manner == "statement" and any(phrase.count(" ") > 1 for phrase in phrases):
                phrases = [text]
        leaves = [Leaf(phrase.lower(), sources, manner, phrase) for phrase in phrases]
        self._previous_text_leaf = leaves[-1]
        return Or(tuple(leaves)) if len(leaves) > 1 else leaves[0]

    def _parse_negation(self, tokens: Tokens) -> Node | None:
        if (position := _find_kind(tokens, *_NEGATIONS)) is None or len(tokens) > 2 * MAX_OPERAND_WORDS:
            return None
        subject, token, rest = _strip_wrappers(tokens[:position]), tokens[position], tokens[position + 1 :]
        kind, has_subject = token.kind, not _is_generic(subject)
        if kind in ("absent", "outside"):
            if not has_subject or _has_verb(subject):
                return None
            # "The cat is not on the sofa" holds if either is absent.
            return _negate_operand(_combine(And, self._parse_clauses(subject), self._parse_clauses(rest)))
        if kind == "nobody":
            rest = [make_word("a"), make_word("person"), *rest]
        is_predicate = kind == "not" and has_subject and not (rest and rest[0].lower in english.ARTICLES)
        if token.lower in ("nothing", "none") or (kind == "not" and not has_subject and subject):
            return None
        if token.lower == "without" and rest and english.is_gerund(rest[0].lower):  # "leaves without paying"
            return None
        rest = _strip_wrappers(rest)
        includes_verb = not has_subject or kind == "nobody" or _is_bare(rest)
        end = len(rest) if is_predicate else _find_scope_end(rest, includes_verb=includes_verb)
        negated, remainder = rest[:end], rest[end:]
        if _is_generic(negated) or max(len(negated), len(subject)) > MAX_OPERAND_WORDS:
            return None
        if _has_verb(negated) or (is_predicate and " " in token.text):
            self.notes.append("vtg is poor at telling that an action does not happen.")
        while remainder and (_is_generic(remainder) or (not has_subject and _find_words(remainder[:1], _FILLERS))):
            remainder = remainder[1:]
        return _combine(And, self._parse_clauses(subject + remainder), _negate_operand(self._parse_clauses(negated)))

    def _parse_description(self, tokens: Tokens) -> Node | None:
        if not _has_kind(tokens, "quote"):
            for left, _, right in _split_at_words(tokens, {"or"}):
                if _has_content(left) and _has_content(right) and len(left) <= MAX_OPERAND_WORDS:
                    return _combine(Or, *map(self._parse_description, _distribute(left, right)))
            for left, _, right in _split_at_words(tokens, {"and"}):
                if _is_object(left) and _is_object(right):
                    return _combine(And, self._parse_description(left), self._parse_description(right))
        return self._parse_leaf(tokens)

    def _parse_leaf(self, tokens: Tokens) -> Node:
        text, typed = _to_text(tokens), join_tokens(tokens)
        others = [token for token in tokens if token.kind != "quote"]
        if len(others) < len(tokens):
            if regex.search(rf"\b{TEXT_CARRIER}\b", context := _to_text(others)):
                return self._parse_phrases(tokens, _choose_sources(context, "", context), "quotation")
            if not _has_verb(others) and not _is_object(others[:2], needs_article=True):
                previous = self._previous_text_leaf or Leaf("", TEXT_SOURCES, "quotation")
                return self._parse_phrases(tokens, previous.sources, previous.manner)
        self._report_operators(tokens)
        if match := _NAMED_TEXT.fullmatch(typed):
            return Leaf(text, ("visual", "ocr"), "plain", match["words"])
        quotes = [token for token in tokens if token.kind == "quote"]
        return Leaf(_PRONOUN_NOUNS.get(text, text), ALL_SOURCES, "plain", join_tokens(quotes or tokens))

    def _report_operators(self, tokens: Tokens) -> None:
        self.unsupported += [token.lower for token in tokens if token.kind not in ("word", "quote", *SPEECH_KINDS)]


def _share_description(tokens: Tokens, other: Tokens) -> Tokens:
    """Return `tokens` with the description of `other` if they have none: "the first or the last dog"."""
    targets = (side[: _find_kind(side, "before", "after")] for side in (tokens, other))
    own, shared = ([token for token in target if token.kind == "word"] for target in targets)
    if not _is_generic(own) or _find_words(shared, {"or", "and"}):
        return tokens
    return shared + tokens if _has_kind(tokens, "before", "after") else tokens + _strip_wrappers(shared)


def _extract_ordinal(tokens: Tokens) -> tuple[Tokens, int | None]:
    """Remove the ordinal that counts appearances, as in "the first dog" and unlike in "he opens the second door"."""
    target = tokens[: _find_kind(tokens, "before", "after", "then")]
    position = _find_kind(target, "ordinal" if _has_kind(tokens, "ordinal", "before", "after") else "again")
    if position is None:
        return tokens, None
    head, token, tail = target[:position], target[position], target[position + 1 :]
    if _to_text(head).endswith("'s") and regex.fullmatch(MOMENT, _to_text(tail[:1])):  # "the dog's last appearance"
        head, tail = [*head[:-1], make_word(head[-1].text[:-2])], tail[1:]
    # As an adverb, it precedes the verb or ends a noun phrase: "when the dog first appears".
    precedes_verb = _to_text(tail[:1]) in english.VERBS or regex.match(rf"{IN_VIEW}\b", _to_text(tail))
    is_adverb = precedes_verb or _has_kind(tail[:1], *SPEECH_KINDS) or not (tail or _has_verb(head))
    is_adverb = is_adverb and not _find_words(head[-1:], english.ARTICLES)
    is_explicit = " time" in token.lower or (token.kind == "again" and not _has_verb(head))
    if not (is_explicit or _is_generic(head) or (is_adverb and not _has_kind(head, *SPEECH_KINDS))):
        return tokens, None
    name = regex.sub(r"^(?:for )?(?:the |a )?(?:very )?| time.*", "", token.lower)
    return head + tail + tokens[len(target) :], ORDINAL_VALUES.get(name, 2)


def _is_clause_boundary(left: Tokens, conjunction: str, right: Tokens) -> bool:
    """Return whether `conjunction` joins two clauses, as opposed to the words of one description or phrase."""
    if not left or not right or _is_reported_speech(left):
        return False
    left_speaks, right_speaks = map(_asks_for_words, (left, right))
    if conjunction == "with":
        return right[0].kind in ("nobody", "without")
    if left_speaks:
        is_complete = left[-1].kind == "quote" or left[-1].lower.endswith(("ed", "said"))
        has_words = left[-1].kind not in SPEECH_KINDS
        is_temporal = conjunction in ("while", "whilst", "when", "but")
        return is_complete or (has_words and (is_temporal or (right_speaks and conjunction != ",")))
    if right_speaks:  # but "she smiles and talks about cars" is one caption
        return right[0].kind not in SPEECH_KINDS
    if conjunction == "or":
        return right[0].kind in _NEGATIONS or all(_has_kind(side, *_NEGATIONS) for side in (left, right))
    if _has_kind(right, *_NEGATIONS):
        return conjunction != "as" and not (right[-1].kind == "absent" and conjunction == "and" and _is_object(left))
    # In "no cats and dogs" the negation covers both.
    return _has_kind(left, *_NEGATIONS) and (conjunction != "and" or not (_is_bare(right) and _is_object(right)))


def _is_circumstance(target: Tokens, anchor: Tokens) -> bool:
    """Return whether "before" or "after" describes one action, as in "sits down after closing the door"."""
    if not anchor or not _has_verb(target) or _has_kind(target + anchor, *SPEECH_KINDS):
        return False
    return english.is_gerund(anchor[0].lower) or (len(anchor) <= 2 and anchor[-1].lower in _EVENTS)


def _is_anchor(tokens: Tokens) -> bool:
    """Return whether `tokens` name something that can be located, unlike "it has been grilled" and "he leaves"."""
    words = [token for token in _strip_wrappers(tokens) if token.kind not in ("ordinal", "again")]
    if _is_generic(words):
        return bool(words) and _has_kind(tokens, "ordinal")
    if len(words) == 1 or words[0].lower not in english.SUBJECT_PRONOUNS or any(each.kind != "word" for each in words):
        return True
    if _find_words(words[1:], {words[0].lower}):  # two clauses: "before he leaves he takes the keys"
        return False
    return any(term.is_object for term in split_terms(_to_text(words)))


def _is_reported_speech(tokens: Tokens) -> bool:
    """Return whether `tokens` end inside a clause such as "she says that ...", whose words are all spoken."""
    return any(token.kind == "statement" and token.lower.endswith(" that") for token in tokens)


def _asks_for_words(tokens: Tokens) -> bool:
    """Return whether `tokens` ask for spoken or written words, unlike the caption "a man is talking about cars"."""
    if (position := _find_kind(tokens, *SPEECH_KINDS)) is None or _has_kind(tokens, "quote"):
        return _has_kind(tokens, "quote")
    subject = _to_text(tokens[:position]).split()
    if _SPEAKER.search(" ".join(subject[-MAX_SPEAKER_WORDS:])) or position == len(tokens) - 1:
        return True
    is_descriptive = len(subject) > 1 and (subject[-1] in ("is", "are", "and") or subject[0] != "the")
    return len(subject) <= MAX_SPEAKER_WORDS and not (is_descriptive and tokens[position].kind == "topic")


def _choose_sources(subject: str, verb: str, clause: str) -> tuple[SourceName, ...]:
    if regex.search(r"\b(?:subtitle|caption|line)s?\b", subject) or verb == "captioned":
        return TEXT_SOURCES
    is_written = regex.search(r"read|label|title|written", verb) or regex.search(_ON_SCREEN, clause)
    is_carrier = regex.search(rf"\b(?:{TEXT_CARRIER}|(?:t-)?shirt|clock|logo|note|paper|book|menu|page)\b", subject)
    # The last noun says the words, unless a person explains something: "a man in a shirt talks about cars".
    nouns = subject.split()[-1:] if regex.search(r"\bsa|word", verb) else subject.split()
    if is_written or (is_carrier and not _SPEAKER.search(subject) and not english.PEOPLE.intersection(nouns)):
        return ("ocr",)
    is_impersonal = regex.search(r"\b(?:it|that|which|with)$", subject) or verb.startswith("the ")
    return TEXT_SOURCES if is_impersonal or (not subject and verb in ("says", "saying")) else ("speech",)


def _find_scope_end(tokens: Tokens, *, includes_verb: bool) -> int:
    """Return where a negated noun phrase ends: "no cats | on the bed", "without a hat | walking a dog"."""
    words = [token.lower for token in tokens]
    for position, word in enumerate(words):
        if is_verb(words, position) and (includes_verb or position == 0):
            return len(words)
        ends_phrase = word in _LINKS or word in ("who", "that") or is_verb(words, position)
        if position and (ends_phrase or tokens[position].kind in _NEGATIONS):
            return position
    return len(words)


def _distribute(left: Tokens, right: Tokens) -> list[Tokens]:
    """Return the alternatives of `left` or `right`, each with the words that they share."""
    if _find_words(left, {","}) and not _has_verb(left):  # "a cat, a dog or a bird"
        comma = _find_words(left, {","})[0]
        return [side for side in (left[:comma], [*left[comma + 1 :], make_word("or"), *right]) if side]
    left, right = _strip_wrappers(left), _strip_wrappers(right)
    words, right_words = ([token.lower for token in side] for side in (left, right))
    if not words or not right_words:
        return [left + right]
    if words[-1] in english.COLOURS or words[-1] in english.NUMBERS:  # "a red or blue car"
        right = right[1:] if right_words[0] in english.ARTICLES and len(right) > 1 else right
        noun_start = max(_find_words(right, {"or"}), default=-1) + 2
        return [left + right[noun_start:], left[:-1] + right]
    links, right_links = (
        [position for position, word in enumerate(side) if word in _LINKS or is_verb(side, position)]
        for side in (words, right_words)
    )
    if links and right_links[:1] == [0]:  # "a man running or walking", "on a swing or on a slide"
        is_same_kind = [link for link in links if (words[link] in _LINKS) == (right_words[0] in _LINKS)]
        return [left, left[: max(is_same_kind or links)] + right]
    if links and links[-1] < len(left) - 1 and _is_object(right):  # "a man holding a cup or a bottle"
        return [left, left[: links[-1] + 1] + right]
    if right_links and _is_object(left) and _is_object(right[: right_links[0]]):  # "a man or a woman on a bench"
        return [left + right[right_links[0] :], right]
    return [left, right]


def _negate_operand(node: Node | None) -> Node | None:
    return node.operand if isinstance(node, Not) else node and Not(node)


def _combine(operator: type[And] | type[Or], *nodes: Node | None) -> Node | None:
    operands = [part for node in nodes if node for part in (node.operands if isinstance(node, operator) else [node])]
    return operator(tuple(operands)) if len(operands) > 1 else next(iter(operands), None)


def _is_object(tokens: Tokens, *, needs_article: bool = False) -> bool:
    """Return whether `tokens` are one short noun phrase."""
    if _is_generic(tokens) or _has_verb(tokens) or _find_words(tokens, english.PREPOSITIONS):
        return False
    terms = split_terms(_to_text(tokens))
    has_article = tokens[0].lower in ("a", "an")
    return 0 < len(terms) <= MAX_OBJECT_TERMS and terms[-1].is_object and (has_article or not needs_article)


def _is_generic(tokens: Tokens) -> bool:
    """Return whether `tokens` describe nothing, like "what happens" and "the scene"."""
    return all(
        token.kind == "word"
        and (token.lower not in _PRONOUN_NOUNS or (token.lower == "her" and token is not tokens[-1]))
        and (token.lower in english.FUNCTION_WORDS or _GENERIC_WORD.fullmatch(token.lower))
        for token in _strip_wrappers(tokens)
    )


def _has_content(tokens: Tokens) -> bool:
    return any(token.lower not in english.FUNCTION_WORDS for token in _strip_wrappers(tokens))


def _has_verb(tokens: Tokens) -> bool:
    words = [token.lower for token in _strip_wrappers(tokens)]
    return any(is_verb(words, position) for position in range(len(words)))


def _strip_wrappers(tokens: Tokens) -> Tokens:
    # The word after a speech verb is content, even in "she says thank you".
    previous_kinds = ["word", *(token.kind for token in tokens)]
    words = [
        token.lower if token.kind == "word" and previous_kind not in SPEECH_KINDS else None
        for token, previous_kind in zip(tokens, previous_kinds, strict=False)
    ]
    start, end = find_content_span(words)
    return tokens[start:end]


def _split_at_words(tokens: Tokens, words: Container[str]) -> list[tuple[Tokens, str, Tokens]]:
    return [(tokens[:index], tokens[index].lower, tokens[index + 1 :]) for index in _find_words(tokens, words)]


def _find_words(tokens: Tokens, words: Container[str]) -> list[int]:
    return [position for position, token in enumerate(tokens) if token.kind == "word" and token.lower in words]


def _find_kind(tokens: Tokens, *kinds: str) -> int | None:
    return next((position for position, token in enumerate(tokens) if token.kind in kinds), None)


def _has_kind(tokens: Tokens, *kinds: str) -> bool:
    return any(token.kind in kinds for token in tokens)


def _to_text(tokens: Tokens) -> str:
    return " ".join(token.lower for token in tokens).replace(" ,", ",")


def _is_bare(tokens: Tokens) -> bool:
    return not _find_words(tokens[:1], english.ARTICLES)

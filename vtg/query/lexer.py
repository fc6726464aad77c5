"""The tokenizer. Every negation, ordinal, order word and time expression becomes a token that is not a "word"."""

from dataclasses import dataclass

import regex

from vtg.query.tree import ORDINAL_NAMES, TimeWindow
from vtg.query.windows import CLOCK, DURATION, match_window
from vtg.query.words import WORD
from vtg.query.wrappers import IN_VIEW, MOMENT, PICTURE

ORDINAL_VALUES = {name: value for value, name in enumerate(ORDINAL_NAMES, 1)}
ORDINAL_VALUES |= {"1st": 1, "2nd": 2, "3rd": 3} | {f"{value}th": value for value in range(4, 11)}
ORDINAL_VALUES |= {"earliest": 1, "last": -1, "final": -1, "penultimate": -2, "next to last": -2}
ORDINAL_VALUES |= {
    f"{name}{link}last": -ORDINAL_VALUES[name]
    for name in ("second", "third", "2nd", "3rd")
    for link in (" to ", "-to-", " ", "-", " from ")
}
_ORDINAL = "|".join(sorted(ORDINAL_VALUES, key=len, reverse=True))
_AMBIGUOUS_ORDINALS = {"opening": 1, "initial": 1, "closing": -1, "latest": -1}  # ordinals only before "scene"
ORDINAL_VALUES |= _AMBIGUOUS_ORDINALS

# Nouns for things that carry text.
TEXT_CARRIER = (
    r"(?:sign|text|title(?: card)?|caption|subtitle|label|banner|poster|screen|slide|(?:bill|white|black|score)?board"
    r"|card|message|headline|ticker|pop-?up|dialog|button|option|prompt|warning|notification|heading|counter)s?"
)
_BE = r"(?:is|are|was|were)"
_NOT = (
    rf"(?:(?:{_BE}|does|do|did|can|has|have) )?(?:not|never|no longer)"
    r"|(?:is|are|was|were|does|do|did|has|have|ca|wo|could)n'?t|cannot"
)
_CLAUSE_END = r"(?=$|,| (?:and|but|or|when|while|after|before|in the|at|for the|any ?more|yet|again)\b)"
_HAVE = r"(?:(?:wear|hold|carry|contain|show)(?:s|ing)?|(?:hav|includ|featur)(?:e|es|ing)|has|with)"
_PLACE = r"(?:the |this )?(?:room|view|frame|shot|sight|picture|scene|video)"
_LISTENER = r"(?: (?:to|with)(?: \w+){1,3}?)?"
_SPEAKER = r"(?<=\b(?:he|she|they|speaker|narrator) )"
_SCENE = rf"(?:{MOMENT}|{PICTURE}|what|whatever)(?: that| which)?"

_GONE = rf"(?:{_BE} |has |have )?(?:gone|absent|missing|disappeared)(?: from {_PLACE})?|(?:has|have) left(?: {_PLACE})?"
_AFTER_COPULA = rf"(?<=\b{_BE} (?:(?:the|my|an?)(?: \w+){{1,2}}(?<!ing) |s?he |they )?)"  # "when is the woman ..."
_SMALL_COUNT = r"(?:\d+|two|three|four|five|few|couple)"

# The first pattern that matches at a position decides the token's kind.
_TOKEN_PATTERNS = {
    # Ordinary phrases that contain an operator word.
    "idiom": r"(?:first|second|third|1st|2nd|3rd)[ -](?:aid|lady|base|baseman|class|floor|place|prize|grade|date|gear"
    r"|responders?|hand|world|person(?= (?:shooter|view|perspective|game|video|camera|pov)))"
    rf"|(?:{_ORDINAL}) (?:avenue|birthday|century|anniversary|name|of (?:july|may|us))|last supper"
    r"|final (?:fantasy|score|whistle)|(?<=\b(?:his|her|their) )first steps|(?<=\ban? )\d+ (?:hour|minute|second)"
    r"|(?<=\b(?:an?|the|oh|or) )(?:no|not|do not|don't)(?= \w+ing\b|$)|do not (?:enter|disturb)|not only"
    r"|zero gravity|no(?= \d| way\b| matter\b| entry\b|(?: \w+){1,2} (?:sign|zone)s?\b)|(?:nothing but)(?= )"
    r"|(?<=\ba )(?:second|third)(?! time)|whether or not|with or without"
    r"|trick or treat\w*|before and after|one after (?:another|the other)|after (?:dark|school|party)"
    r"|(?<=\b(?:run|ran|chas|look|go|went|nam|swim|fl[yi]|clean(?:s|ing)? up)\w* )after(?! (?:s?he|they|it)\b)"
    r"|(?<=\b(?:stand|stood|kneel|bow|perform)\w* )before(?= (?:an?|the)(?: \w+){1,2}(?<!s)$)"
    rf"|(?:again and|over and over) again|^{_BE}n'?t there|(?<=^(?:i|we) )(?:can'?t|cannot|couldn'?t) find"
    r"|(?<=^(?:(?:hey|hi|ok|please|pls|just|can|could|would|will|you)\W+)*)(?:tell (?:me|us)|say)"
    r"(?= (?:if|whether|when|where|what|which|at)\b)",
    "unsupported": rf"(?:not|except) (?:before|after|until|the (?:{_ORDINAL}))|only|unless|instead of|rather than"
    r"|(?:more|fewer|less|longer|shorter) than|at (?:least|most)|(?:left|right) of|longest|shortest|twice"
    rf"|(?:first|last) {_SMALL_COUNT}|{_SMALL_COUNT} times|every other|between(?= the .* and the )|afterwards?"
    rf"|(?:later|earlier)(?! than)|beforehand|eleventh|twelfth|\d\d+(?:st|nd|rd|th)(?= {MOMENT})|{CLOCK}"
    rf"|(?!a second \w){DURATION}",
    "ordinal": rf"(?:for )?(?:(?:the|a) )?(?:very )?(?:{_ORDINAL}) time(?: that| when)?"
    rf"|(?:very )?(?:{_ORDINAL})|(?:{'|'.join(_AMBIGUOUS_ORDINALS)})(?= {MOMENT}\b)",
    "again": rf"again|(?:(?:comes?|came|is) back|reappears?|returns?)(?: again)?{_CLAUSE_END}",
    "before": r"(?:(?:right|just|immediately|directly|shortly) )?(?:before|prior to|earlier than|until|(?<!the )till"
    r"|preced(?:es?|ing)|lead(?:s|ing) up to|followed by)",
    "after": r"(?:(?:right|just|immediately|directly|shortly|straight|soon) )?(?:after|later than|since|preceded by"
    rf"|(?<={_SCENE} (?:\w+ly )?)follow(?:s|ing)|once(?= (?:the|s?he|they|it)\b))",
    "then": r"(?:and )?then",
    # The subject precedes: "the dog is not visible".
    "absent": rf"(?:{_NOT}) (?:be )?(?!there(?!{_CLAUSE_END}))(?:{IN_VIEW}|in {_PLACE}|around|here|appear(?:s|ing)?"
    rf"|show(?:s|ing)?(?: up|{_CLAUSE_END}))(?: {IN_VIEW}| in {_PLACE})?|{_AFTER_COPULA}(?:out of {_PLACE}|away$)"
    rf"|(?:{_BE} )?(?:out of (?:the )?(?:view|frame|shot|sight|picture)|off[ -]?(?:screen|camera)"
    rf"|nowhere(?: to be seen| in sight)?)|(?:{_GONE}|{_BE} away|{_BE} ?n[o']?t){_CLAUSE_END}",
    "outside": rf"(?:{_NOT}) (?:in|at|on|inside)|{_AFTER_COPULA}(?:out of|away from)",
    "nobody": r"(?:nobody|no[ -]?one)(?: else)?",
    # The object follows: "without a leash".
    "without": rf"(?:{_NOT}) (?:{_HAVE}|there|(?:(?:i|we|you) )?see)|without|except(?: for| when)?|exclud(?:e|ing)"
    rf"|(?:{_HAVE} )?(?:no(?! longer|[ -]one)|zero|neither|none of)(?: signs? of| more)?|lack(?:s|ing)|minus|nor"
    r"|other than|(?:apart|aside) from|besides|(?<=(?:thing|scenes?|all) )but(?! no)"
    r"|(?:free|empty|devoid|(?:in )?(?:the )?absence) of",
    "not": rf"{_NOT}|nothing|none",
    "topic": rf"(?:talk(?:s|ed|ing)?|speak(?:s|ing)?|spoke|chat(?:s|ting)?|ask(?:s|ed|ing)?){_LISTENER} about"
    r"|(?:tell(?:s|ing)?|told)(?: \w+){1,3}? about|(?:says?|said|saying)(?: something| anything)? about"
    r"|(?:speaks?|spoke) of|discuss(?:es|ed|ing)?|explain(?:s|ed|ing)?|describ(?:es?|ed|ing)"
    rf"|(?:discussion|explanation) (?:of|about|on)|{_SPEAKER}(?:comments? on|go(?:es)? over)"
    rf"|(?<=\b(?:{TEXT_CARRIER}|line) )about",
    "mention": rf"mentions? of|mention(?:s|ed|ing)?|refer(?:s|red|ring)? to|{_SPEAKER}brings? up|brought up",
    "quotation": r"(?:(?:says?|said|saying|uses?|used|hears?) )?the (?:words?|phrase|term)(?! of\b)",
    "statement": r"(?:says?|said|saying)(?: that)?|spoken$|(?:tells?|told) (?:us|me|them|him|her)(?: that)?"
    r"|(?:announc|claim|stat|admit)(?:es?|s|ed|ted)? that|asks?(?= (?:if|whether|why|how|what|who|where)\b)"
    r"|(?:shout|yell|whisper)s?(?= (?!(?:at|to|in|into|on|from|and|while|\w+ly)\b))|(?:sing|scream|ask)s?(?= [\"“])"
    rf"|(?<=\b(?:{TEXT_CARRIER}|it)(?: that| which)? )read(?:s|ing)|labell?ed|titled|captioned|written(?! out)",
}
_QUOTE = (
    r'["“„«「](?P<quoted>[^"“”„«»「」]*\w[^"“”„«»「」]*)["”“»」]'
    r"|(?<!\w)['‘](?P<quoted>\w(?:[^'‘]|'(?=\w))*)'(?!\w)"
)
_TOKEN = regex.compile(
    "|".join(
        [
            _QUOTE,
            *(rf"(?P<{kind}>{pattern})(?![\w'-])" for kind, pattern in _TOKEN_PATTERNS.items()),
            r"(?P<without>(?<!\S)[-!](?=[\p{L}\"“]))",
            r"(?P<word>,|(?=[^\s,\"“”„«»「」]*[\p{L}\p{N}\p{Extended_Pictographic}])(?:[^\s,\"“”„«»「」]|(?<=\d),(?=\d))+)",
        ]
    )
)
# Symbols and their equivalent words. The first alternative skips quotes, which stay verbatim.
_SYMBOL = regex.compile(
    rf"(?:{_QUOTE})(*SKIP)(*FAIL)|(?P<or> and/or |(?<=\p{{L}}{{3}}) ?/ ?(?=\p{{L}}{{3}})| ?\| ?)"
    r"|(?P<and> & | as well as |(?<=\p{L}) ?\+ ?(?=\p{L}))|(?P<without>\bw/o )|(?P<with>\bw/ )"
    r"|(?P<comma>;|(?<=\w)[:?!.](?= )(?<!\b\w\w?\.)|(?<=\w) [-–—](?= \D)| \((?=[^()]*\)$)|(?<=\([^()]*)\)$)",
    regex.IGNORECASE,
)
_END_PUNCTUATION = " .,;:?¡¿。、"
SPEECH_KINDS = ("topic", "mention", "quotation", "statement")


@dataclass(frozen=True)
class Token:
    kind: str  # "word", "quote", "window" or a key of `_TOKEN_PATTERNS`
    text: str  # as typed
    lower: str  # in lower case, with the spelling corrected
    window: TimeWindow | None = None


def make_word(text: str) -> Token:
    return Token("word", text, text.lower())


def tokenize_query(text: str, corrections: dict[str, str]) -> list[Token]:
    """Split the normalized `text` into tokens. `corrections` maps misspelt words to their replacements."""
    text = _SYMBOL.sub(lambda match: ", " if match["comma"] else f" {match.lastgroup} ", text.rstrip(" !?."))
    text = _replace_words(" ".join(text.split()).strip(_END_PUNCTUATION), corrections)
    originals = {corrected: typed for typed, corrected in corrections.items()}
    lower = "".join(character.lower()[0] for character in text)  # keeps the length, unlike "İ".lower()
    tokens, position = [], 0
    while position < len(text):
        if windowed := match_window(lower, position):
            window, end = windowed
            tokens.append(Token("window", text[position:end], lower[position:end], window))
        elif match := _TOKEN.match(lower, position):
            kind, end = match.lastgroup or "word", match.end()
            typed = _replace_words(text[slice(*match.span(kind))], originals)
            tokens.append(Token({"quoted": "quote", "idiom": "word"}.get(kind, kind), typed, match[kind]))
        else:  # a space or punctuation
            end = position + 1
        position = end
    return tokens


def _replace_words(text: str, replacements: dict[str, str]) -> str:
    return WORD.sub(lambda match: replacements.get(match[0], match[0]), text)


def join_tokens(tokens: list[Token]) -> str:
    return " ".join(token.text for token in tokens).replace(" ,", ",")

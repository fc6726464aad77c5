"""Wrappers: the words of a question or request around a description, such as "show me" and "in this video"."""

from itertools import accumulate

import regex

VIDEO = r"(?:(?:the|this|that|my) )(?:whole |entire )?(?:video|clip|film|movie|footage|recording)"
MOMENT = (
    r"(?:part|scene|moment|bit|clip|shot|segment|section|time|timestamp|frame|point|place|spot|instance|occurrence"
    r"|appearance|sequence|portion|sighting)s?"
)
PICTURE = r"(?:picture|image|photo|photograph|slide)s?"
_WE = r"(?:i|we|you|one)"
_SEE = r"(?:see|spot|find|notice|detect|get to see|get a (?:look at|glimpse of|view of)|catch sight of)"
_HOLD = r"(?:(?:show|contain|depict)(?:s|ing)?|(?:includ|featur)(?:es?|ing)|have|has|having)"
IN_VIEW = (
    r"(?:visible|shown|seen|present|featured|pictured|spotted|there|on[ -]?(?:the )?screen|on camera"
    r"|in (?:the )?(?:view|frame|shot|picture|sight))"
)
_ARTICLE = r"(?:an?|the|any|some|all|every|each|this|my|his|her|their)\b"
_SEARCH = (
    r"(?:find|locate|search(?: for)?|(?:skip|jump|seek|scrub|fast[ -]forward|rewind|navigate|cut)(?: ahead"
    r"| forward| back| straight)? to|point (?:out|to)|highlight|identify|detect|pull up|bring up|spot)"
)
# These can also begin a description: "play the guitar", "look at the camera".
_WEAK_SEARCH = (
    r"(?:show|play|get|give|list|mark|check|see|display|look (?:for|at)|go(?: back)? to|take|bring|tell|say|grab"
    r"|extract)"
)

_PREFIXES = [
    r"(?:please|pls|plz|hey|hi|hello|ok|okay|kindly|just|now)\b(?= )(?! married| hat)",
    r"(?:can|could|would|will) you(?! see| spot)(?: please)?(?: help me)?",
    r"(?:i|we)(?:'d like| would like| want| need| wanna|'m trying| am trying)(?: you)?(?: to)?(?: (?:see|watch"
    r"|find|know|view))?",
    r"(?:i'm|i am|we're|we are) (?:looking|searching) for|looking for|(?:i wonder|do you know|help me|let me"
    r"|let's)(?: (?:see|know|watch))?",
    r"(?:i|we) (?:think|believe|remember|recall|(?:can't|cannot|couldn't) find)(?: that| seeing)?|is it true that",
    rf"(?:(?:what|how) about|and|got|have you (?:seen|got)|has|(?:do )?{_WE} have)(?= {_ARTICLE})",
    rf"{_SEARCH}(?: (?:me|us))?(?! (?:light|and)\b)",
    rf"{_WEAK_SEARCH} (?:me|us)(?: to)?",
    rf"{_WEAK_SEARCH}(?= (?:{_ARTICLE} )*(?:\w+ )?{MOMENT}\b| (?:if|whether|when|where|what)\b)",
    rf"(?:show|display|look for|go to)(?= {_ARTICLE})",
    rf"(?:at |in |during )?(?:what|which) (?:{MOMENT}|second|minute)(?: (?:of|in) {VIDEO})?(?: {_HOLD})?",
    r"(?:when|where|whenever|wherever|everywhere|anywhere|anytime|whereabouts|if|whether|how (?:soon|early"
    r"|late))(?:'?s)?(?: exactly)?",
    rf"(?:what|which)(?:'s| is| was)(?= the (?:\w+ )?{MOMENT} (?:with|that|where|when|in which)\b)",
    rf"(?:anywhere |somewhere )?in {VIDEO}",
    rf"(?:does|did|will) (?:{VIDEO}|it|this) (?:ever )?{_HOLD}|(?:{VIDEO}|it) {_HOLD}(?! been)",
    rf"(?:(?:can|could|do|did|will|would) )?{_WE} (?:can |could )?(?:ever |also )?{_SEE}",
    r"(?:is|are|was|were)(?:n't)? there(?: ever)?|there(?:'?s| is| are| was| were| (?:should|must|might) be)",
    rf"(?:is|was) (?:this|it)(?: (?:a video|a clip|footage))?(?: of| about)?(?= {_ARTICLE})",
    r"(?:does|do|did|is|are|was|were|will)(?! not\b)",
    rf"(?:{_ARTICLE} |of )*(?!points with)(?:{MOMENT}|footage)(?: (?:of|in) {VIDEO})?"
    rf"(?: (?:where|when|in which|with|(?:that |which )?{_HOLD}|that|(?=(?:without|there|we)\b)))",
    rf"(?:{_ARTICLE} )*(?:{PICTURE}|(?<=the )one) (?:with|(?:that |which )?{_HOLD})(?= {_ARTICLE})",
    rf"the (?:part|bit) about|(?:the )?timestamps? (?:of|for)|(?:all )?the times(?= {_ARTICLE})",
    rf"(?:every|each|any) time|(?:{_ARTICLE} )*(?:scene|clip|moment|footage|video|instance|occurrence|appearance"
    r"|sighting|sign|trace|glimpse)s? of(?! a crime| the crime)",
    rf"(?:{_ARTICLE} )*(?:shot|frame)s of|(?:{_ARTICLE} )*shot of(?= {_ARTICLE})",
    r"(?:anything|something|everything|anywhere) (?:with|showing)|any|every(?! day)|each(?! other)"
    r"|all(?: of)?(?= the )",
    r"and|but|while|,|with|that|nothing but|maybe|either",
]  # fmt: skip
_SUFFIXES = [
    r"and|but|with|,|yet|any ?more|that|who|which|there",
    r"please|pls|plz|thanks|thank you|for me|at all|at (?:any|some) (?:point|time)|anywhere|somewhere|ever|or not",
    rf"(?:in|from|during|within|throughout) (?:{VIDEO}|here|this)|in (?:it|them|there)",
    rf"at the same time|in (?:the same|one) (?:shot|frame|scene|picture)|(?<=\b(?:appear|{IN_VIEW}) )together",
    r"(?:that |which |who )?(?:appears?|appearing|appeared|shows? up|showing up|pops? up|occurs?|happens?"
    rf"|can be (?:seen|found)|makes? an appearance|comes? (?:into view|on screen))(?: {IN_VIEW})?",
    rf"(?:is|are|was|were|be|becomes?|gets?)(?: being)?(?: {IN_VIEW})+",
    r"(?<!\bbeing )(?:visible|shown|seen|on screen|in view|is|are)|(?:that|which|who)(?:'s| is| are| comes?)",
]  # fmt: skip
_PREFIX = regex.compile(rf"(?:{'|'.join(_PREFIXES)})(?: |(?<= ))")
_SUFFIX = regex.compile(rf"(?<= )(?:{'|'.join(_SUFFIXES)}) $")
_OPERATOR = "\N{OBJECT REPLACEMENT CHARACTER}"


def find_content_span(words: list[str | None]) -> tuple[int, int]:
    """Return the slice bounds of the lower-case `words` without their wrappers. An entry of None is never removed."""
    text = "".join(f"{word or _OPERATOR} " for word in words)
    offsets = list(accumulate((len(word or _OPERATOR) + 1 for word in words), initial=0))
    start, end = 0, len(text)
    while (match := _SUFFIX.search(text[:end])) and match.start() in offsets:
        end = match.start()
    while (match := _PREFIX.match(text[start:end])) and match.end() and start + match.end() in offsets:
        start += match.end()
    return offsets.index(start), offsets.index(end)

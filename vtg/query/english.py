"""English word lists."""


def split_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = split_set("a an the this these those some any each every another his her their our my your its no")
PREPOSITIONS = split_set("""
    of to in on at by for from with without into onto about through during before after over under between across
    around along past near behind beside toward towards against inside outside among upon above below beneath next like
""")
PARTICLES = split_set("up down out off away back")
AUXILIARIES = split_set("""
    am is are was were be been being do does did doing has have had having will would could should may might must
    it's he's she's there's they're that's isn't aren't doesn't don't
""")
SUBJECT_PRONOUNS = split_set("i you he she it we they who which that")
CONJUNCTIONS = split_set("and or but nor so as if than then while when where because whilst")
FUNCTION_WORDS = (
    ARTICLES
    | PREPOSITIONS
    | (PARTICLES - {"back"})
    | AUXILIARIES
    | SUBJECT_PRONOUNS
    | CONJUNCTIONS
    | split_set("""
        there here other such him them us me whom whose what why how something also very just too not both all
        himself herself itself themselves
    """)
)

ANYONE = split_set("someone somebody anyone anybody everyone everybody")
PEOPLE = ANYONE | split_set("""
    person people man men woman women boy boys girl girls child children kid kids baby guy guys lady ladies
    player players crowd couple
""")
COLOURS = split_set("red orange yellow green blue purple violet pink brown black white grey gray")
_NUMBER_NAMES = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty
""".split()  # noqa: SIM905
NUMBERS = {name: value for value, name in enumerate(_NUMBER_NAMES, 1)}
NUMBERS |= {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90, "dozen": 12, "hundred": 100}

_NOUNS_IN_ING = split_set("""
    building ceiling painting drawing wedding clothing morning evening lightning pudding railing icing frosting topping
    string spring swing sibling duckling dumpling earring something nothing anything everything bedding lighting
""")
_VERBS = split_set("""
    add appear argue arrange arrive ask attack awaken bake begin bend blow boil bring build carry catch celebrate chase
    cheer chew chop climb come crawl cry demonstrate describe destroy dig disappear discuss draw eat emerge enter
    explain explode fall feed fill fix follow get give go grab grow hang hide hit hold hug jump kick kiss kneel laugh
    lay lean leave lie lift listen look make meet move operate perform pick play pour prepare pull push put read remove
    ride rise run say scream see sell serve shake shoot shout shut sing sit sleep smile sneeze speak spin stand stare
    start stir swim take talk teach tell throw tidy try undress use wait wake walk wash wear wipe write yell
""")
# These are often nouns or adjectives, so their context decides.
_ALSO_NOUNS = split_set("""
    bite bounce break brush call clap clean close comb cook cover crash cross cut dance dive dress drink drive drop exit
    fight film fire flip float fly fold hand land light lock mix nod open paint park pass peel pet place point press
    race reach rest return rob roll sail set show skate slice slide smoke spray step stop surf sweep swing switch tie
    touch turn type watch water wave work
""")
_NOUN_FORMS = split_set("leaves stand stands lift ride seed")  # of verbs in _VERBS
_IRREGULAR_PASTS = split_set("""
    began blew broke brought caught came drew drank drove ate fell fought flew got gave went hung held made rode ran
    said shook sang sat slept spoke stood swam took told threw woke wore wrote
""")


def _inflect_verbs(verbs: frozenset[str]) -> frozenset[str]:
    """Return a superset of the regular forms of `verbs`: both "siting" and "sitting" for "sit"."""
    forms = set(verbs)
    for verb in verbs:
        stems = {verb, verb.removesuffix("e"), verb + verb[-1], verb.replace("ie", "y")}
        forms |= {stem + ending for stem in stems for ending in ("ing", "ed")}
        forms.add(verb + "es" if verb.endswith(("s", "x", "h", "o")) else verb + "s")
        if verb.endswith("y"):
            forms |= {verb[:-1] + "ies", verb[:-1] + "ied"}
    return frozenset(forms)


UNAMBIGUOUS_VERBS = _inflect_verbs(_VERBS) - _NOUN_FORMS | _IRREGULAR_PASTS | {"opens", "closes"}
VERBS = UNAMBIGUOUS_VERBS | _inflect_verbs(_ALSO_NOUNS) | _NOUN_FORMS


def is_gerund(word: str) -> bool:
    return word.endswith("ing") and word not in _NOUNS_IN_ING and (len(word) > 5 or word in VERBS)

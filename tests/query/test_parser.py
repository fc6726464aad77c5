"""How typed queries are parsed. No model is needed."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vtg.errors import QueryError
from vtg.query.parser import parse_text
from vtg.query.tree import ALL_SOURCES, TEXT_SOURCES, After, And, Before, Leaf, Not, Nth, Or, TimeWindow, list_leaves
from vtg.query.words import WORD, normalize_query

OBJECTS = st.sampled_from(["dog", "hot dog", "teddy bear", "red car", "tv", "dining table", "sink", "train"])
WRAPPERS = """
    is there a {} in this video?
    Can you show me where the {} is, please?
    when does the {} appear?
    find all the scenes with a {}
    skip to the {} please
    where in the clip do we see a {}?
    I'd like to see the bit with the {}
    does a {} show up at any point
    take me to the {}
    at what point is a {} visible?
    do you see a {} anywhere
    does this video contain a {}
    which part of the video shows a {}
    I'm looking for a {}
    every time a {} appears
    clips featuring a {}
    wheres the {}
    tell me if there is a {}
    could you please tell me when the {} is on screen
    say when the {} appears
    isn't there a {} somewhere?
    I can't find the {}
    I remember a scene with a {}
    have you seen a {}
    what about a {}
    at what minute is the {}
    the slide with a {}
    every shot that has a {} in it
    all the times the {} is visible
    find me footage that features a {}
"""
# Each line is a query and `str(tree)`.
OPERATOR_CASES = """
    no bottles => anything without “bottles”
    frames that don't contain a car => anything without “a car”
    anything but the cat => anything without “the cat”
    when the dog isn't on screen => anything without “the dog”
    when isn't the dog visible? => anything without “the dog”
    when is the woman not in the room? => anything without “the woman”
    when is the woman out of the room? => anything without “the woman”
    when is she away from the desk => anything without (“a woman” and “the desk”)
    the cat is not on the sofa => anything without (“the cat” and “the sofa”)
    when isn't there an animal? => anything without “an animal”
    where aren't there any people? => anything without “people”
    when theres no one on screen => anything without “a person”
    the table when the woman is not visible => “the table” without “the woman”
    the desk while the laptop is gone => “the desk” without “the laptop”
    animal -cheetah => “animal” without “cheetah”
    bride w/o the groom => “bride” without “the groom”
    a dog, but not a cat => “a dog” without “a cat”
    a man not wearing a hat => “a man” without “a hat”
    a man without a hat walking a dog => “a man walking a dog” without “a hat”
    nobody is in the room => “the room” without “a person”
    a driveway with no one there => “a driveway” without “a person”
    no cats or dogs on the bed => “the bed” without (“cats” or “dogs”)
    scenes where a dog is present but a cat is not => “a dog” without “a cat”
    a dog with no cats in the frame => “a dog” without “cats”
    a dog when no cat is around => “a dog” without “cat”
    a wolf or a fox but no dogs => (“a wolf” or “a fox”) without “dogs”
    a cat, a dog or a bird => “a cat” or “a dog” or “a bird”
    either a bus or a tram => “a bus” or “a tram”
    a red or blue car => “a red car” or “a blue car”
    a man holding a cup or a bottle => “a man holding a cup” or “a man holding a bottle”
    a man or a woman on a bench => “a man on a bench” or “a woman on a bench”
    someone running or cycling => “someone running” or “someone cycling”
    dog/cat => “dog” or “cat”
    dog+cat => “dog” and “cat”
    a dog and a cat in the same shot => “a dog” and “a cat”
    the first dog => “the dog”, the first time
    the dog, second time => “the dog”, the second time
    what is the first scene with a dog => “a dog”, the first time
    when does the dog appear again => “the dog”, the second time
    when does the dog first appear => “the dog”, the first time
    when the dog is last seen => “the dog”, the last time
    the 2nd scene with a cat => “a cat”, the second time
    the dog's last appearance => “the dog”, the last time
    second to last bus => “bus”, the second to last time
    the first or last dog => (“the dog”, the first time) or (“dog”, the last time)
    the last scene => the last scene
    the slide that comes after the dog => the scene after “the dog”
    the clip following the one showing a dog => the scene after “a dog”
    any dog that comes after the cat => “dog” after “the cat”
    a cat later than the dog => “a cat” after “the dog”
    what do we see just before the bus => the scene before “the bus”
    the shot following the second cat => the scene after (“the cat”, the second time)
    after the cat, a dog => “a dog” after “the cat”
    the road after the car has gone => “the road” after “the car”
    a car and then a bus => “a bus” after “a car”
    a dog before the cat or after the bird => (“a dog” before “the cat”) or (“a dog” after “the bird”)
    the first dog after we see the cat => “the dog” after “the cat”, the first time
    dog 0:05-0:20 => “dog” from 0:05 to 0:20
    2 minutes in, a dog => “a dog” from 1:55 to 2:05
    the ending => anything from 75% to 100% of the video
    a dog after 1 min 30 s but before 2:00 => “a dog” after 1:30 from 0:00 to 2:00
    a dog between 10 and 20 seconds => “a dog” from 0:10 to 0:20
    in the first half a minute, a dog => “a dog” from 0:00 to 0:30
    a dog not in the first minute => “a dog” except from 0:00 to 1:00
    a dog after the first minute => “a dog” except from 0:00 to 1:00
    a dog after 0:30 in the first half => “a dog” after 0:30 from 0% to 50% of the video
    what happens at 1:15 => anything from 1:10 to 1:20
    When does she talk about the budget? => “the budget” is talked about
    when he says Greenbelt, Maryland => “Greenbelt, Maryland” is said
    show me the part where they say "clean rooms", please => “clean rooms” is said word for word
    he says 'we don't know' or 'no idea' => “we don't know” is said word for word or “no idea” is said word for word
    he says "yes" and "no" => “yes” is said word for word and “no” is said word for word
    he says "harbour|coat" => “harbour” is said word for word or “coat” is said word for word
    he says "yes" but not "no" => “yes” is said word for word without “no” is said word for word
    he does not say "yes" => anything without “yes” is said word for word
    when does she say thank you => “thank you” is said
    tell me when she mentions rents => “rents” is mentioned
    Does anyone mention NASA or ESA in this video? => “NASA” is mentioned or “ESA” is mentioned
    any mention of taxes => “taxes” is mentioned
    where is Goddard mentioned? => “Goddard” is mentioned
    is climate change discussed => “climate change” is talked about
    what does he say about rents? => “rents” is talked about
    the narrator explains how the mirror unfolds => “how the mirror unfolds” is talked about
    where the teacher starts talking to the class about fractions => “fractions” is talked about
    when does she bring up the election => “the election” is mentioned
    she says that the bridge will not close before April => “the bridge will not close before April” is said
    the mirror while he mentions Goddard => “the mirror” and “Goddard” is mentioned
    is rent mentioned while a lion roars => “rent” is mentioned and “a lion roars”
    she mentions rent before the dog => “rent” is mentioned before “the dog”
    a dog or he says "go" => “a dog” or “go” is said word for word
    a chart after she talks about sales => “a chart” after “sales” is talked about
    what happens after he says "go" => the scene after “go” is said word for word
    when does he say sorry for the last time => “sorry” is said, the last time
    when does he first say hello => “hello” is said, the first time
    the last mention of taxes => “taxes” is mentioned, the last time
    talks about money after 2:30 => “money” is talked about after 2:30
    find “when he says no” => “when he says no” is written or said
    the word budget => “budget” is written or said
    where it says 20 seconds => “20 seconds” is written or said
    la ventana que dice "Winner" => “Winner” is written or said
    billboard that says Not for Sale => “Not for Sale” is written
    "Chapter 2" on the screen => “Chapter 2” is written
    a shirt with the word Boston on it => “Boston” is written
    a van with FedEx written on the side => “FedEx” is written
"""
ORDINARY_DESCRIPTIONS = """
    a man shows a video game
    a first aid kit
    the first lady waves
    first person shooter
    fourth of july parade
    a person sits down after closing the door
    players celebrate after the game
    a dog runs after a ball
    a no parking sign
    do not disturb sign on a door
    a house at the end of the street
    a car from the 1970s
    a man gets out of the car
    a black and white dog
    play the guitar
    opening the door
    a shot of whisky
    a man talks on the phone
    a teacher explains something to a class
    a woman reading a book
    un perro corre en la playa
"""


def split_lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def parse_typed(query):
    return parse_text(normalize_query(query))


@pytest.mark.parametrize("wrapper", split_lines(WRAPPERS))
@settings(max_examples=3)
@given(name=OBJECTS)
def test_wrapper_is_removed(wrapper, name):
    assert parse_typed(wrapper.format(name)) in [(Leaf(f"{article} {name}"), []) for article in ("a", "the")]


@pytest.mark.parametrize(("query", "expected"), [line.split(" => ") for line in split_lines(OPERATOR_CASES)])
def test_operators_are_parsed(query, expected):
    tree, notes = parse_typed(query)
    assert (str(tree), notes) == (expected, [])


@given(OBJECTS, OBJECTS, st.sampled_from(["show me", "can you find", "is there", "please find the part with"]))
def test_operators_combine(present, absent, wrapper):
    tree, _ = parse_typed(f"{wrapper} a {present} without a {absent} after the boat in the last 2 minutes?")
    assert tree == TimeWindow(After(And((Leaf(f"a {present}"), Not(Leaf(f"a {absent}")))), Leaf("the boat")), -120)


@pytest.mark.parametrize("description", split_lines(ORDINARY_DESCRIPTIONS))
def test_ordinary_description_is_one_leaf(description):
    tree, notes = parse_typed(description)
    assert (tree.text, "visual" in tree.sources, notes) == (description, True, [])


@pytest.mark.parametrize(
    ("query", "sources", "manner", "verbatim"),
    [
        ("Show me the NASA budget", ALL_SOURCES, "plain", "the NASA budget"),
        ('a boy plays "Minecraft"', ALL_SOURCES, "plain", "Minecraft"),
        ("Dreamville neon sign", ("visual", "ocr"), "plain", "Dreamville neon"),
        ("a man is talking about cars", ("visual", "speech"), "topic", "cars"),
        ("a woman cooks and explains the recipe", ("visual", "speech"), "topic", "the recipe"),
        ('"Stay Home"', TEXT_SOURCES, "quotation", "Stay Home"),
    ],
)
def test_leaf_sources(query, sources, manner, verbatim):
    leaf, _ = parse_typed(query)
    assert (leaf.sources, leaf.manner, leaf.verbatim) == (sources, manner, verbatim)


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("una calle sin coches", "sin"),
        ("Tisch ohne Flaschen", "ohne"),
        ("没有瓶子", "没"),
        ("без собаки", "без"),
        ("how many dogs are there", "how many"),
        ("what is this video about?", "what"),
        ("only one dog", "only"),
        ("he opens the second door", "second"),
        ("the last 3 shots of the crowd", "last 3"),
        ("she pours milk then stirs", "then"),
        ("she smiles after he leaves", "after"),
        ("a man runs for 10 seconds", "10 seconds"),
        ("a man who is not smiling", "action"),
    ],
)
def test_unsupported_word_is_named_in_a_note(query, word):
    assert word in parse_typed(query)[1][0]


def list_nodes(node):
    if node is None or isinstance(node, Leaf):
        return []
    children = node.operands if isinstance(node, And | Or) else (node.operand, getattr(node, "anchor", None))
    return [node, *(descendant for child in children for descendant in list_nodes(child))]


def count_nodes(tree, expected):
    """Count the nodes of the type `expected`, or those equal to it but for their operand."""
    if isinstance(expected, type):
        return sum(isinstance(node, expected) for node in list_nodes(tree))
    return sum(type(node) is type(expected) and replace(node, operand=None) == expected for node in list_nodes(tree))


# Each operator phrase, with its node.
OPERATOR_NODES = {
    "without": Not,
    "no": Not,
    "not": Not,
    "isn't": Not,
    "is not visible": Not,
    "nobody": Not,
    "never": Not,
    "first": Nth(None, 1),
    "fourth": Nth(None, 4),
    "for the last time": Nth(None, -1),
    "before": Before,
    "after": After,
    "until": Before,
    "at 0:30": TimeWindow(None, 25, 35),
    "in the last 2 minutes": TimeWindow(None, -120, math.inf),
    "during the second half": TimeWindow(None, 0.5, 1, "fraction"),
}
FILLERS = ["a dog", "the cat", "people", "jumps", "and", "or", "but", ",", "when", "is there", "show me", "in", "scene"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*OPERATOR_NODES, *FILLERS, *FILLERS[:3]]), min_size=1, max_size=7))
def test_no_operator_is_dropped(phrases):
    """Every operator is a node or in a note. A negation can also invert a window, or cancel another negation."""
    if not WORD.search(query := " ".join(phrases)):
        return
    tree, notes = parse_typed(query)
    noted = " ".join(note.split("“")[1] for note in notes if "“" in note)
    negation_count = sum(OPERATOR_NODES.get(phrase) is Not for phrase in phrases)
    has_inverted_window = any(getattr(node, "inverted", False) for node in list_nodes(tree))
    for phrase in OPERATOR_NODES.keys() & phrases:
        expected = OPERATOR_NODES[phrase]
        is_absorbed = has_inverted_window or (expected is Not and negation_count > 1)
        assert count_nodes(tree, expected) or phrase.split()[-1] in noted or is_absorbed, (query, str(tree), notes)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*OPERATOR_NODES, *FILLERS, "he says", '"go"', "written", "狗", "-", "'s"]), max_size=9
    ).map(" ".join)
    | st.text(max_size=30)
)
def test_any_text_is_parsed_or_refused(text):
    try:
        tree, _ = parse_typed(text)
    except QueryError:
        return
    assert str(tree) and all(WORD.search(leaf.text) and WORD.search(leaf.verbatim) for leaf in list_leaves(tree))

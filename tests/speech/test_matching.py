import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.speech.fixtures import make_transcript
from vtg.result import Quote
from vtg.speech import matching, numbers, phrases
from vtg.speech.matching import find_spoken

LINES = [
    "Good evening, and thank you all for coming.",
    "Let me begin with the budget for next year.",
    "We spent far more money than we took in.",
    "Doctor Alvarez is retiring after 40 years.",
    "The old bridge will close for six months.",
    "We took the children to the zoo to see lions.",
]


@pytest.fixture(scope="module")
def transcript():
    return make_transcript(*LINES)


def find_texts(spoken, query, origin="subtitle file"):
    transcript = make_transcript(spoken, origin=origin)
    return [transcript.text(hit.words) for hit in transcript.search.find_phrase(query)]


@pytest.mark.parametrize(
    ("spoken", "query"),
    [
        ("cleanrooms", "clean rooms"),
        ("clean-room", "cleanrooms"),
        ("Greenbelt, Maryland.", "green belt maryland"),
        ("NASA’s", "nasa"),
        ("colour centre", "color center"),
        ("Zoë", "zoe"),
        ("$11 million", "eleven million dollars"),
        ("twenty-five percent", "25%"),
        ("1969", "nineteen sixty nine"),
        ("40,000 bikes", "forty thousand bikes"),
        ("105 men", "one hundred and five men"),
        ("2.5 million", "two point five million"),
        ("R&D", "r and d"),
        ("图书馆", "图书馆"),
        ("這個問題", "这个问题"),
        ("Москва", "москва"),
    ],
)
def test_other_spellings_are_found(spoken, query):
    assert find_texts(f"Well then {spoken} everybody knows", query) == [spoken]
    assert find_texts(f"Well then {query} everybody knows", spoken) == [query]


@pytest.mark.parametrize(
    ("spoken", "query"),
    [
        ("start", "art"),
        ("card", "car"),
        ("in 2020 five people left", "2025"),
        ("25 people", "25%"),
        ("leather", "weather"),
        ("fifteen thousand bicycles", "fifty thousand bicycles"),
        ("the old bridge will close in April", "the old bridge will not close in April"),
        ("the old bridge will close in April", "the old bridge will open in April"),
    ],
)
def test_different_words_are_not_found(spoken, query):
    assert find_texts(spoken, query, origin="sound") == []


@pytest.mark.parametrize(
    ("spoken", "query", "match"),
    [("in the first two years", "2 years", "two years"), ("it cost $40 million", "forty million", "$40 million")],
)
def test_a_number_is_found_beside_another_or_with_its_unit(spoken, query, match):
    assert find_texts(spoken, query) == [match]


@given(
    st.lists(st.sampled_from(["first", "one", "second", "twenty", "2020", "$5", "million", "and", "point"]), min_size=4)
)
def test_verbatim_words_are_always_found(words):
    query = " ".join(words[1:3])
    assert query in find_texts(" ".join(words), query)


def test_a_similar_word_matches_in_audio_but_not_in_subtitles():
    spoken, query = "at the back of the hole", "the back of the hall"
    assert (find_texts(spoken, query, origin="sound"), find_texts(spoken, query)) == (["the back of the hole"], [])


def test_a_quotation_is_found_at_its_words_and_marked(transcript):
    [segment] = find_spoken(transcript, "close for 6 months", "quotation")
    assert (segment.start, segment.end) == pytest.approx((17.6, 20.2), abs=0.2)
    assert segment.quote == Quote("The old bridge will ", "close for six months", ".")
    assert (segment.source, segment.peak) == ("speech", pytest.approx(17.9, abs=0.2))


@pytest.mark.parametrize(
    ("text", "line", "min_score", "max_score"),
    [
        ("Alvarez", 3, 0.7, 0.8),
        ("a bridge", 4, 0.5, 0.52),
        ("when will the old bridge close", 4, 0.9, 1),
        ("a red bridge", 4, 0.1, 0.45),
        ("children and lions", 5, 0.5, 0.52),
    ],
)
def test_a_plain_query_scores_literal_words_by_their_specificity(transcript, text, line, min_score, max_score):
    [segment] = find_spoken(transcript, text, "plain")
    assert min_score <= segment.score <= max_score and segment.peak // 4 == line


@pytest.mark.parametrize("manner", ["plain", "quotation"])
def test_a_literal_search_loads_no_model_and_matches_no_topic(transcript, manner, monkeypatch):
    monkeypatch.setattr(matching, "embed_sentences", lambda _: pytest.fail("the sentence encoder was loaded"))
    assert find_spoken(transcript, "overspending", manner) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "manner", "line"),
    [
        ("overspending", "topic", 2),
        ("el presupuesto", "topic", 1),
        ("a family outing to look at animals", "mention", 5),
        ("the bridge is going to be shut for half a year", "statement", 4),
        ("space travel", "topic", None),
        ("Doctor Smith", "mention", None),
        ("the old bridge will not close", "statement", None),
        ("the old bridge will close for nine months", "statement", None),
        ("the bridge is going to be shut", "quotation", None),
    ],
)
def test_a_paraphrase_matches_if_the_manner_allows_it(transcript, text, manner, line):
    best = find_spoken(transcript, text, manner)[0]
    assert best.score < 0.5 if line is None else best.score >= 0.5 and best.start < 4 * line + 2 < best.end


def test_every_number_word_reaches_the_normalizer():
    assert [word for word in numbers._NUMBER_WORDS if not phrases._POSSIBLE_NUMBER.match(word)] == []

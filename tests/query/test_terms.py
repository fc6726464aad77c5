import pytest

from vtg.query.terms import split_terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a bale of hay", "bale|hay"),
        ("a bear in its den", "bear|den"),
        ("a red car door", "red|car|door"),
        ("fire on top of the streets of LA", "fire|top|streets|la"),
        ("a hot dog near traffic lights", "hot dog|traffic lights"),
        ("hay un perro con la pelota", "perro|pelota"),
        ("una casa", "casa"),
        ("perro con pelota", "perro|pelota"),
        ("ham omelette seen from above", "ham|omelette"),
        ("wann kommt der Hund", "kommt|hund"),
        ("رجل مع كلب في الحديقة", "رجل|كلب|الحديقة"),
        ("люди на улице", "люди|улице"),
        ("一只山羊在马路上", "山羊|马路"),
        ("the who", "the|who"),
    ],
)
def test_terms_are_content_words_and_compounds(text, expected):
    assert [term.text for term in split_terms(text)] == expected.split("|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("three blue teddy bears fall on the bank of a river", ["teddy bears", "bank", "river"]),
        ("a woman waves near a building", ["woman", "building"]),
        ("an orange cat eating an orange", ["cat", "orange"]),
    ],
)
def test_verbs_colours_and_numbers_are_not_objects(text, expected):
    assert [term.text for term in split_terms(text) if term.is_object] == expected

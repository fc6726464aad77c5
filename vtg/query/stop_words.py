"""Stop words, and the detection of a query's language from them."""

from collections.abc import Sequence
from functools import cache

import regex
from stop_words import AVAILABLE_LANGUAGES, get_stop_words

from vtg.query import english
from vtg.query.spelling import load_dictionary
from vtg.query.words import UNSPACED

# The lists were made for document retrieval, and their longer entries include nouns such as "trabajo" and "человек".
MAX_STOP_WORD_LENGTH = 5
COMMON_WORD_COUNT = 3000  # occurrences in the corpus of the English dictionary
_NON_LATIN_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_LISTED_CONTENT_WORDS = english.split_set("人 打 拿 看 小 люди घर orang 아이 cara dos tres deux due tre два две три")
_UNLISTED_STOP_WORDS = english.split_set("地 中 里 一个 一只 一位 一名 一辆 一条 正在 へ て って いる ている")
_FOREIGN_OPERATORS = english.split_set("""
    sin ningún ninguna ninguno nadie nunca antes después primer primera primero último última segundo segunda
    ohne kein keine keinen keinem keiner nicht niemand bevor nachdem erste ersten erster erstes zweite zweiten
    letzte letzten letzter letztes sans pas aucun aucune avant après premier première dernier dernière deuxième
    senza nessun nessuno nessuna non prima dopo primo ultimo ultima
    sem não nenhum nenhuma ninguém depois primeiro primeira zonder geen niet eerste laatste
    без не нет никого после первый первая первое второй последний последняя последнее
    bez nie yok olmadan değil tanpa tidak không بدون بلا لا ليس قبل بعد नहीं बिना पहले बाद
""")
_LANGUAGE_OPERATORS = {"spanish": {"no"}, "catalan": {"no"}, "german": {"nach"}}
_UNSPACED_OPERATOR = regex.compile(
    r"没|沒|不[是在戴穿带]|无人|之[前后後]|以[前后後]|第[一二三]|最[后後初]|ない|なし|の[前後]|없|않|전에|후에|ไม่"
)


@cache
def load_stop_words(language: str) -> frozenset[str]:
    """Return the stop words of `language`. The library's English list is unusable: it has "fire", "top" and "man"."""
    if language == "english":
        return english.FUNCTION_WORDS
    if language == "unspaced":
        return load_stop_words("chinese") | load_stop_words("japanese") | _UNLISTED_STOP_WORDS
    words = get_stop_words(language) if language in AVAILABLE_LANGUAGES else []
    return frozenset(word for word in words if len(word) <= MAX_STOP_WORD_LENGTH) - _LISTED_CONTENT_WORDS


def detect_language(words: Sequence[str]) -> str:
    """Return the name of the language with most stop words among the lower-case `words`, "unspaced" or "unknown"."""
    english_count = len(english.FUNCTION_WORDS.intersection(words))
    if not english_count and UNSPACED.search("".join(words)):
        return "unspaced"
    is_english = english_count > 0 or not _NON_LATIN_LETTER.search("".join(words))
    best_language, best_count = "english" if is_english else "unknown", english_count
    for language in AVAILABLE_LANGUAGES:
        stop_words = load_stop_words(language).intersection(words)
        if len(stop_words) > best_count and _is_foreign(words, stop_words - english.FUNCTION_WORDS):
            best_language, best_count = language, len(stop_words)
    return best_language


def _is_foreign(words: Sequence[str], stop_words: frozenset[str]) -> bool:
    """Return false if `words` may be English: "car", "dog" and "door" are stop words in French, Danish and Dutch."""
    counts = load_dictionary()
    rare_words = {word for word in words if word.isalpha() and counts[word] < COMMON_WORD_COUNT}
    has_foreign_stop_word = any(len(word) <= 2 or word in rare_words for word in stop_words)
    return bool(rare_words) and (has_foreign_stop_word or len(rare_words) == len(set(words) - stop_words) > 1)


def find_foreign_operators(words: Sequence[str]) -> list[str]:
    """Return the negations, ordinals and order words of languages other than English among the lower-case `words`."""
    language = detect_language(words)
    if language == "english" and english.FUNCTION_WORDS.intersection(words) - {"a", "no", "in"}:
        return []
    operators = _FOREIGN_OPERATORS | _LANGUAGE_OPERATORS.get(language, set())
    text = " ".join(words).replace("primer plano", "")  # Spanish for "close-up"
    return _UNSPACED_OPERATOR.findall(text.replace(" ", "")) + [word for word in text.split() if word in operators]

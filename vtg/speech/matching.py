"""Search in a transcript, by the query's literal words or by its meaning."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view

from vtg.common.probability import sigmoid
from vtg.query.tree import Manner
from vtg.result import MATCH_THRESHOLD, Segment
from vtg.speech.keywords import MAX_PARTIAL_SCORE, Keywords
from vtg.speech.phrases import AUDIO_TOLERANCE, NEGATION, SUBTITLE_TOLERANCE, PhraseIndex, build_quote
from vtg.speech.sentence_embeddings import embed_sentences
from vtg.speech.transcript import PAUSE_SECONDS, Transcript, tokenize_text

PHRASE_SCORES = {"exact": 0.98, "variant": 0.9, "fuzzy": 0.65}  # set by judgement, not fitted
SEMANTIC_RANKING_WEIGHT = 0.1  # the part of a phrase's score that its sentence's similarity to a topic decides
MISMATCH_FACTOR = 0.2  # for a sentence on the same subject that differs in a name, a number or a negation
# The cosines at which a sentence is as likely right as wrong, chosen on the benchmark's tuning talks.
TOPIC_COSINE, STATEMENT_COSINE = 0.384, 0.66
COSINE_SCALE = 0.04
TUNING_SENTENCE_COUNT, COSINE_PER_DOUBLING = 70, 0.03  # among more sentences, a false match is more likely
MAX_SEMANTIC_SCORE = 0.95
MIN_PARAPHRASE_WORDS = 4
TOPIC_WINDOW_SENTENCES = 3
MAX_CONTEXT_GAIN = 0.08  # of a sentence's cosine from its neighbors, so that a topic does not extend into the next
GUESS_COUNT = 5
MARGIN_SECONDS = 0.3  # so that playing a segment does not clip its first sound

_DETERMINER = regex.compile(r"^(?:the|an?|his|her|their|its|our|my|some) ", regex.IGNORECASE)
_NAME = regex.compile(r"\b\p{Lu}\p{Ll}{2,}")


class _Hit(NamedTuple):
    words: range  # the word indices that the segment spans
    quoted: range  # those that its quote marks
    score: float


def find_spoken(transcript: Transcript, text: str, manner: Manner) -> list[Segment]:
    """Return every match of `text` in `transcript`, and a few guesses with scores below 0.5, best first.

    A "quotation" and a "plain" query match literal words only, and load no model.
    """
    if not transcript.words:
        return []
    search = transcript.search
    is_subject = manner in ("mention", "topic")
    hits = [] if manner == "plain" else search.find_phrase(_DETERMINER.sub("", text) if is_subject else text)
    if manner == "topic" or (not hits and (is_subject or _allows_paraphrase(text, manner))):
        hits = search.find_meaning(text, manner, hits)
    elif not hits:
        hits = search.find_keywords(text, manner)
    return [_build_segment(transcript, hit) for hit in sorted(hits, key=lambda hit: (-hit.score, hit.words.start))]


class TranscriptSearch:
    """The indexes of one transcript's words and sentences. `Transcript.search` owns it."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.phrase_index = PhraseIndex.from_words(transcript.words)
        self.tolerance = AUDIO_TOLERANCE if transcript.origin == "sound" else SUBTITLE_TOLERANCE

    @cached_property
    def embeddings(self) -> np.ndarray:
        """The `(S, D)` sentence embeddings, computed on first use unless the transcript stores them."""
        transcript = self.transcript
        if transcript.vectors.size:
            return transcript.vectors.astype(np.float32)
        return embed_sentences([transcript.text(sentence) for sentence in transcript.sentences])

    def find_phrase(self, text: str) -> list[_Hit]:
        """Return the occurrences of `text`. Fuzzy ones count only if there are no others."""
        occurrences = self.phrase_index.find_phrase(text, self.tolerance)
        occurrences = [each for each in occurrences if each.kind != "fuzzy"] or occurrences
        return [_Hit(each.words, each.words, PHRASE_SCORES[each.kind]) for each in occurrences]

    def find_keywords(self, text: str, manner: Manner) -> list[_Hit]:
        """Return the sentences with content words of `text`. Unless `manner` is "plain", they are only guesses."""
        transcript, keywords = self.transcript, Keywords.from_text(text, manner)
        max_score = 1 if manner == "plain" else MAX_PARTIAL_SCORE
        hits = []
        for index, matches in keywords.find_matches(
            self.phrase_index, transcript.sentence_starts, self.tolerance
        ).items():
            if score := keywords.score_matches(matches, transcript.words, [transcript.sentences[index]]):
                words = range(matches[0].words.start, matches[-1].words.stop)
                hits.append(_Hit(words, words, min(score, max_score)))
        hits.sort(key=lambda hit: (-hit.score, hit.words.start))
        return hits[: sum(hit.score >= MATCH_THRESHOLD for hit in hits) + GUESS_COUNT]

    def find_meaning(self, text: str, manner: Manner, phrase_hits: list[_Hit]) -> list[_Hit]:
        """Return the runs of sentences that mean `text` or contain one of `phrase_hits`, and a few guesses."""
        transcript = self.transcript
        semantic_scores = self._score_sentences(text, manner)
        scores = semantic_scores.copy()
        for hit in phrase_hits:
            span = slice(transcript.get_sentence_index(hit.words[0]), transcript.get_sentence_index(hit.words[-1]) + 1)
            scores[span] = np.maximum(scores[span], hit.score - SEMANTIC_RANKING_WEIGHT * (1 - semantic_scores[span]))

        runs = self._group_sentences(np.flatnonzero(scores >= MATCH_THRESHOLD).tolist())
        covered = {index for run in runs for index in range(run[0], run[-1] + 1)}
        runs += [[index] for index in np.argsort(-scores, kind="stable").tolist() if index not in covered][:GUESS_COUNT]
        phrases = {transcript.get_sentence_index(hit.words.start): hit.words for hit in reversed(phrase_hits)}
        hits = []
        for run in runs:
            best = max(run, key=lambda index: scores[index])
            words = range(transcript.sentences[run[0]].start, transcript.sentences[run[-1]].stop)
            hits.append(_Hit(words, phrases.get(best, transcript.sentences[best]), float(scores[best])))
        return hits

    def _group_sentences(self, indices: list[int]) -> list[list[int]]:
        """Group ascending sentence `indices` that have at most one other sentence and no long pause between them."""
        sentences, spans = self.transcript.sentences, self.transcript.spans
        runs: list[list[int]] = []
        for index in indices:
            if runs and index - runs[-1][-1] <= 2:
                between = spans[sentences[runs[-1][-1]].stop - 1 : sentences[index].start + 1]
                if (between[1:, 0] - between[:-1, 1]).max() < 2 * PAUSE_SECONDS:
                    runs[-1].append(index)
                    continue
            runs.append([index])
        return runs

    def _score_sentences(self, text: str, manner: Manner) -> np.ndarray:
        """Return the `(S,)` probabilities that each sentence means `text`."""
        [query] = embed_sentences([text])
        cosines, threshold = self.embeddings @ query, STATEMENT_COSINE
        if manner != "statement":  # a topic spans several sentences, so each is also scored with its neighbors
            size = min(TOPIC_WINDOW_SENTENCES, len(cosines))
            windows = sliding_window_view(self.embeddings, size, axis=0).sum(-1)
            window_cosines = windows @ query / np.linalg.norm(windows, axis=-1)
            context_cosines = sliding_window_view(np.pad(window_cosines, size - 1, "edge"), size).max(1)
            cosines = np.minimum((cosines + context_cosines) / 2, cosines + MAX_CONTEXT_GAIN)
            threshold = TOPIC_COSINE + COSINE_PER_DOUBLING * max(np.log2(len(cosines) / TUNING_SENTENCE_COUNT), 0)
        scores = MAX_SEMANTIC_SCORE * sigmoid((cosines - threshold) / COSINE_SCALE)
        return scores * np.where(self._check_invariants(text, manner), 1, MISMATCH_FACTOR)

    def _check_invariants(self, text: str, manner: Manner) -> np.ndarray:
        """Return the `(S,)` mask of sentences that agree with `text` in names, numbers and negation.

        Sentence embeddings barely distinguish these.
        """
        transcript = self.transcript
        agrees = np.ones(len(transcript.sentences), bool)
        numbers, is_negated = PhraseIndex.from_words(tokenize_text(text)).invariants
        for name in [*numbers, *_NAME.findall(text)]:
            is_nearby = np.zeros_like(agrees)
            for hit in self.find_phrase(name):
                index = transcript.get_sentence_index(hit.words.start)
                is_nearby[max(index - 1, 0) : index + 2] = True
            agrees &= is_nearby
        if manner == "statement":
            agrees &= [bool(NEGATION.search(transcript.text(words))) == is_negated for words in transcript.sentences]
        return agrees


def _allows_paraphrase(text: str, manner: Manner) -> bool:
    return manner == "statement" and len(tokenize_text(text)) >= MIN_PARAPHRASE_WORDS


def _build_segment(transcript: Transcript, hit: _Hit) -> Segment:
    first, last = (transcript.sentences[transcript.get_sentence_index(hit.quoted[end])] for end in (0, -1))
    times = transcript.spans[hit.words.start : hit.words.stop]
    return Segment(
        round(max(float(times.min()) - MARGIN_SECONDS, 0), 2),
        round(float(times.max()) + MARGIN_SECONDS, 2),
        round(hit.score, 3),
        quote=build_quote(transcript.words, hit.quoted, range(first.start, last.stop)),
        peak=float(transcript.spans[hit.quoted.start, 0]),
        source="speech",
    )

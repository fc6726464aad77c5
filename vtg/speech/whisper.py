"""Whisper with batched greedy decoding and token timestamps. On a CPU, the encoder uses int8 where that is faster."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from tokenizers import Tokenizer
from torch import Tensor
from transformers import WhisperFeatureExtractor

from vtg.backbone.devices import lock_device
from vtg.backbone.int8 import Int8Layer, Int8Linear, supports_int8
from vtg.speech.alignment import STEP_SECONDS, align_tokens
from vtg.speech.pretrained import LOAD_LOCK, WHISPER
from vtg.speech.voice_activity import FRAME_SECONDS, SAMPLE_RATE, AudioFrames
from vtg.video.subtitles import Cue

TOKENS_PER_SECOND = 14  # above any speaking rate, and within Whisper's 448 tokens for a window
EXTRA_TOKENS = 16
LOOP_REPEATS, LOOP_TOKENS = 3, 24  # decoding stops when a sequence has repeated this often and for this many tokens
MIN_LOG_PROBABILITY = -1.0  # of the mean token; the Whisper paper's threshold for a failed window
MIN_GAP_SECONDS, MIN_RETRY_SECONDS = 0.6, 1.5  # of voice without words: in one run, and in all
SECOND_FRAMES = round(1 / FRAME_SECONDS)
MIN_SPLIT_SECONDS = 6  # a longer failed window is retried in two parts
MAX_TOKEN_SECONDS = 1.0


@dataclass
class _Hypothesis:
    """The tokens that have been decoded for one window."""

    max_tokens: int
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    done: bool = False

    def append_token(self, token: int, log_probability: float) -> None:
        """Append `token`. If that completes a repetition loop, keep one period of the loop and stop."""
        self.tokens.append(token)
        self.log_probabilities.append(log_probability)
        self.done = len(self.tokens) >= self.max_tokens
        for period in range(1, len(self.tokens) // LOOP_REPEATS + 1):
            length = max(LOOP_REPEATS * period, LOOP_TOKENS)
            if length <= len(self.tokens) and self.tokens[period - length :] == self.tokens[-length:-period]:
                del self.tokens[period - length :], self.log_probabilities[period - length :]
                self.done = True
                return


class Whisper:
    def __init__(self, device: str) -> None:
        directory, model = WHISPER.download_files(), WHISPER.load_model(device)
        self.device = torch.device(device)
        self.encoder, self.decoder = model.encoder, model.decoder
        self.feature_extractor = WhisperFeatureExtractor.from_pretrained(directory)
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.config = json.loads((directory / "generation_config.json").read_bytes())
        embeddings = self.decoder.embed_tokens.weight
        self.int8_layers: list[Int8Layer] = []
        self.output_projection: Callable[[Tensor], Tensor] = lambda state: F.linear(state, embeddings)
        if device == "cpu" and supports_int8():
            self.int8_layers = [_quantize_layer(layer) for layer in self.encoder.layers]
            self.output_projection = Int8Linear(_add_zero_bias(embeddings))

    def transcribe(self, windows: Sequence[AudioFrames], *, may_split: bool = True) -> list[Cue]:
        """Return a cue for each token, on the video's clock, and one with no text for each unintelligible interval.

        The language is detected for each window. With `may_split`, a window that fails is retried in two parts.
        """
        cues = []
        for window, window_cues in zip(windows, self._transcribe_batch(windows), strict=True):
            if window_cues:
                cues += self._fill_gaps(window, window_cues)
            elif may_split and window.voiced_seconds >= MIN_SPLIT_SECONDS:
                cues += self.transcribe(window.split_at_pause(len(window) // 4, 3 * len(window) // 4), may_split=False)
            elif window.voiced_seconds >= MIN_RETRY_SECONDS:
                cues.append(Cue(float(window.times[0]), float(window.times[-1]), ""))
        return cues

    def _fill_gaps(self, window: AudioFrames, cues: list[Cue]) -> list[Cue]:
        """Retry voiced frames that `cues` do not cover. Whisper skips a second language, and sometimes stops early."""
        is_uncovered = np.ones(len(window), bool)
        for cue in cues:
            is_uncovered[slice(*np.searchsorted(window.times, [cue.start, cue.end]))] = False
        runs = [run for (run,) in ndimage.find_objects(ndimage.label(is_uncovered)[0])]
        gaps = [run for run in runs if window[run].voiced_seconds >= MIN_GAP_SECONDS]
        inner_gaps = [gap for gap in gaps if SECOND_FRAMES < gap.stop < len(window) - SECOND_FRAMES]
        if sum(window[gap].voiced_seconds for gap in inner_gaps) >= MIN_RETRY_SECONDS:
            # The tokens around skipped speech are misaligned, so both sides are decoded again.
            stop = inner_gaps[-1].stop
            return self.transcribe(window.split_at_pause(stop - SECOND_FRAMES, stop + SECOND_FRAMES), may_split=False)
        remainder = window[int(np.searchsorted(window.times, cues[-1].end)) :]
        if (
            SECOND_FRAMES < len(remainder) < len(window) - SECOND_FRAMES
            and remainder.voiced_seconds >= MIN_RETRY_SECONDS
        ):
            return cues + self.transcribe([remainder], may_split=False)
        return cues

    @torch.inference_mode()
    def _transcribe_batch(self, windows: Sequence[AudioFrames]) -> list[list[Cue]]:
        """Return the cues of each window, or none for a window whose tokens are improbable."""
        with lock_device(self.device):
            decoder = _CachedDecoder(self.decoder, torch.cat([self._encode_window(window) for window in windows]))
            results: list[list[Cue]] = []
            for row, (window, hypothesis) in enumerate(
                zip(windows, self._decode_tokens(decoder, windows), strict=True)
            ):
                if not hypothesis.tokens or np.mean(hypothesis.log_probabilities) < MIN_LOG_PROBABILITY:
                    results.append([])
                    continue
                step_count = round(len(window) * FRAME_SECONDS / STEP_SECONDS)
                heads = self.config["alignment_heads"]
                attention = decoder.compute_attention(row, heads, len(hypothesis.tokens) + 1, step_count)
                results.append(self._build_cues(hypothesis.tokens, align_tokens(attention), window))
        return results

    def _encode_window(self, window: AudioFrames) -> Tensor:
        features = self.feature_extractor(window.samples.ravel(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        spectrogram, encoder = features.input_features.to(self.device), self.encoder
        if not self.int8_layers:
            return encoder(spectrogram).last_hidden_state
        tokens = F.gelu(encoder.conv2(F.gelu(encoder.conv1(spectrogram)))).mT
        tokens = (tokens + encoder.embed_positions.weight).contiguous()
        for layer in self.int8_layers:
            attended = F.scaled_dot_product_attention(*layer.project(tokens))
            tokens = layer.feed_forward(layer.add_attended(tokens, attended))
        return encoder.layer_norm(tokens)

    def _decode_tokens(self, decoder: "_CachedDecoder", windows: Sequence[AudioFrames]) -> list[_Hypothesis]:
        config, end_token = self.config, self.config["eos_token_id"]

        def repeat_token(token: int) -> Tensor:
            return torch.full([len(windows)], token, device=self.device)

        languages = torch.tensor(list(config["lang_to_id"].values()), device=self.device)
        logits = self.output_projection(decoder.decode_step(repeat_token(config["decoder_start_token_id"])))
        decoder.decode_step(languages[logits[:, languages].argmax(1)])
        decoder.decode_step(repeat_token(config["task_to_id"]["transcribe"]))
        decoder.queries.clear()
        suppression = torch.zeros(end_token + 1, device=self.device)
        suppression[[token for token in config["suppress_tokens"] if token < end_token]] = -torch.inf
        hypotheses = [
            _Hypothesis(EXTRA_TOKENS + int(len(each) * FRAME_SECONDS * TOKENS_PER_SECOND)) for each in windows
        ]
        tokens = repeat_token(config["no_timestamps_token_id"])
        while not all(hypothesis.done for hypothesis in hypotheses):
            logits = self.output_projection(decoder.decode_step(tokens))[:, : end_token + 1]  # then special tokens
            scores, tokens = (logits + suppression).log_softmax(1).max(1)
            for hypothesis, token, score in zip(hypotheses, tokens.tolist(), scores.tolist(), strict=True):
                hypothesis.done |= token == end_token
                if not hypothesis.done:
                    hypothesis.append_token(token, score)
        decoder.decode_step(tokens)  # the alignment needs a step after the last token of a truncated hypothesis too
        return hypotheses

    def _build_cues(self, tokens: list[int], starts: np.ndarray, window: AudioFrames) -> list[Cue]:
        cues: list[Cue] = []
        first = 0
        for stop in range(1, len(tokens) + 1):
            text = self.tokenizer.decode(tokens[first:stop])
            if not text.endswith("\N{REPLACEMENT CHARACTER}"):  # a character's bytes may span several tokens
                start, end = window.to_video_time(starts[first]), window.to_video_time(starts[stop])
                if not any(
                    letter.isalnum() for letter in text
                ):  # Whisper aligns a pause with the punctuation before it
                    start = end = cues[-1].end if cues else start
                elif end - start > MAX_TOKEN_SECONDS:  # it includes a pause, which lies before a word or after it
                    half = MAX_TOKEN_SECONDS / 2
                    start, end = (end - half, end) if text.startswith(" ") else (start, start + half)
                cues.append(Cue(start, end, text if first else f" {text.lstrip()}"))
                first = stop
        return cues


def load_whisper(device: str = "cpu") -> Whisper:
    """Return the process's one model on `device`, which is downloaded and loaded on first use."""
    with lock_device(torch.device(device)), LOAD_LOCK:
        return _create_whisper(device)


_create_whisper = cache(Whisper)


class _CachedDecoder:
    """Whisper's decoder with a key-value cache. It keeps the cross-attention queries, which transformers discards."""

    def __init__(self, decoder: Any, encoder_states: Tensor) -> None:
        self.decoder, self.position = decoder, 0
        self.head_count = decoder.config.decoder_attention_heads
        attentions = [layer.encoder_attn for layer in decoder.layers]
        # Keys and values are (B, heads, D / heads, length), the layout that is fastest for a single query.
        self.cross_cache = [
            [self._split_heads(project(encoder_states)).contiguous() for project in (each.k_proj, each.v_proj)]
            for each in attentions
        ]
        shape = (*self.cross_cache[0][0].shape[:-1], decoder.config.max_target_positions)
        self.self_cache = [[encoder_states.new_empty(shape) for _ in range(2)] for _ in attentions]
        self.queries: list[Tensor] = []  # for each step, (layers, B, heads, D / heads, 1)

    def decode_step(self, tokens: Tensor) -> Tensor:
        """Return the `(B, D)` final hidden states for the next `tokens`, `(B,)`."""
        state = (self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[self.position])[:, None]
        self.position += 1
        queries, split = [], self._split_heads
        for layer, cross_cache, self_cache in zip(self.decoder.layers, self.cross_cache, self.self_cache, strict=True):
            attention, normalized = layer.self_attn, layer.self_attn_layer_norm(state)
            keys, values = (tensor[..., : self.position] for tensor in self_cache)
            keys[..., -1:], values[..., -1:] = split(attention.k_proj(normalized)), split(attention.v_proj(normalized))
            state = state + attention.out_proj(_apply_attention(split(attention.q_proj(normalized)), keys, values))
            queries.append(split(layer.encoder_attn.q_proj(layer.encoder_attn_layer_norm(state))))
            state = state + layer.encoder_attn.out_proj(_apply_attention(queries[-1], *cross_cache))
            state = state + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(state))))
        self.queries.append(torch.stack(queries))
        return self.decoder.layer_norm(state)[:, 0]

    def compute_attention(self, row: int, heads: list[list[int]], token_count: int, step_count: int) -> np.ndarray:
        """Return the `(heads, tokens, steps)` cross-attention in `row` of the batch, for pairs of (layer, head)."""
        queries = torch.cat(self.queries[:token_count], -1)[:, row].mT
        logits = torch.stack(
            [queries[layer, head] @ self.cross_cache[layer][0][row, head, :, :step_count] for layer, head in heads]
        )
        return (logits / queries.shape[-1] ** 0.5).softmax(-1).cpu().numpy()

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.mT.unflatten(1, (self.head_count, -1))


def _apply_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return ((queries.mT / queries.shape[2] ** 0.5 @ keys).softmax(-1) @ values.mT).flatten(1)[:, None]


def _quantize_layer(layer: Any) -> Int8Layer:
    """Adapt Whisper's encoder layer, which is SigLIP's under other names and with no bias for its keys."""
    attention = layer.self_attn
    parts = dict(attention.named_children())
    parts |= {"k_proj": _add_zero_bias(attention.k_proj.weight), "num_heads": attention.num_heads}
    norms = {"layer_norm1": layer.self_attn_layer_norm, "layer_norm2": layer.final_layer_norm}
    return Int8Layer(SimpleNamespace(self_attn=SimpleNamespace(**parts), mlp=layer, **norms))


def _add_zero_bias(weight: Tensor) -> Any:
    return SimpleNamespace(weight=weight, bias=torch.zeros(len(weight)))

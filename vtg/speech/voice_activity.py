"""Voice activity detection. Whisper hallucinates words over music and silence, so it receives only voiced audio."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from scipy import ndimage

from vtg.video.sound import split_blocks

SAMPLE_RATE = 16_000
FRAME_SAMPLES, CONTEXT_SAMPLES = 512, 64  # Silero VAD classifies each frame, with some samples from before it
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
BLOCK_FRAMES = 2048
WINDOW_FRAMES = int(30 / FRAME_SECONDS)  # the length of Whisper's input
MIN_WINDOW_FRAMES = int(24 / FRAME_SECONDS)
MIN_VOICE_FRAMES = 5  # a shorter run is a musical note or a knock
MARGIN_FRAMES = 12  # kept on each side of a voiced run
VOICE_THRESHOLD = 0.5


@dataclass(frozen=True)
class AudioFrames:
    """Frames of mono audio in time order, possibly with gaps between them."""

    samples: np.ndarray  # (F, FRAME_SAMPLES)
    times: np.ndarray  # (F,) the start of each frame in the video, in seconds
    probabilities: np.ndarray  # (F,) that each frame contains a voice

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: slice | np.ndarray) -> "AudioFrames":
        return AudioFrames(self.samples[frames], self.times[frames], self.probabilities[frames])

    def __add__(self, other: "AudioFrames") -> "AudioFrames":
        return AudioFrames(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def voiced(self) -> np.ndarray:
        """The `(F,)` mask of the frames in a sufficiently long run of voice."""
        return ndimage.binary_opening(self.probabilities >= VOICE_THRESHOLD, np.ones(MIN_VOICE_FRAMES))

    @property
    def voiced_seconds(self) -> float:
        return float(self.voiced.sum() * FRAME_SECONDS)

    def to_video_time(self, seconds: float) -> float:
        """Convert an offset into these frames to a time in the video."""
        frame = min(int(seconds / FRAME_SECONDS), len(self) - 1)
        return float(self.times[frame] + seconds - frame * FRAME_SECONDS)

    def split_at_pause(self, start: int, stop: int) -> tuple["AudioFrames", "AudioFrames"]:
        """Split these frames at the index in `range(start, stop)` where a voice is least probable."""
        index = start + int(ndimage.uniform_filter1d(self.probabilities, MIN_VOICE_FRAMES)[start:stop].argmin())
        return self[:index], self[index:]


class SileroDetector:
    """Silero VAD, computed from the weights in the silero-vad package. One instance holds the state of one stream."""

    def __init__(self) -> None:
        # The package is not imported, because that sets torch to one thread for the whole process.
        self.weights = load_file(
            str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors"))
        )
        prefix = "lstm_cell."
        lstm_weights = {
            f"{name.removeprefix(prefix)}_l0": value for name, value in self.weights.items() if prefix in name
        }
        self.lstm = torch.nn.LSTM(128, 128, device="meta")
        self.lstm.load_state_dict(lstm_weights, assign=True)
        self.state, self.context = None, torch.zeros(CONTEXT_SAMPLES)

    @torch.inference_mode()
    def classify_frames(self, frames: np.ndarray) -> np.ndarray:
        """Return the `(F,)` probabilities of a voice in the stream's next `frames`, `(F, FRAME_SAMPLES)` float32."""
        samples = torch.cat([self.context, torch.from_numpy(frames).flatten()])
        self.context = samples[-CONTEXT_SAMPLES:]
        inputs = samples.unfold(0, CONTEXT_SAMPLES + FRAME_SAMPLES, FRAME_SAMPLES)[:, None]
        spectrum = F.conv1d(
            F.pad(inputs, (0, CONTEXT_SAMPLES), "reflect"), self.weights["stft_conv.weight"], stride=128
        )
        features = torch.hypot(*spectrum.chunk(2, dim=1))
        for layer, stride in (("conv1", 1), ("conv2", 2), ("conv3", 2), ("conv4", 1)):
            features = self._convolve(layer, features, stride=stride, padding=1).relu()
        outputs, self.state = self.lstm(features[..., 0], self.state)
        return self._convolve("final_conv", outputs.relu()[..., None]).sigmoid().flatten().numpy()

    def _convolve(self, layer: str, inputs: torch.Tensor, *, stride: int = 1, padding: int = 0) -> torch.Tensor:
        return F.conv1d(inputs, self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"], stride, padding)


def detect_voice(audio: Iterable[np.ndarray]) -> Iterator[AudioFrames]:
    """Yield all of `audio`, chunks of mono samples at `SAMPLE_RATE`, in classified blocks of about a minute."""
    detector, frame_count = SileroDetector(), 0
    for block in split_blocks(audio, BLOCK_FRAMES * FRAME_SAMPLES):
        frames = np.pad(block, (0, -len(block) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES)
        yield AudioFrames(
            frames, (frame_count + np.arange(len(frames))) * FRAME_SECONDS, detector.classify_frames(frames)
        )
        frame_count += len(frames)


def collect_windows(audio: Iterable[np.ndarray]) -> Iterator[tuple[list[AudioFrames], float]]:
    """Yield, for each block of `audio`, the completed windows of voiced frames and the time that they reach."""
    pending = AudioFrames(np.empty((0, FRAME_SAMPLES), np.float32), np.empty(0), np.empty(0))
    for block in detect_voice(audio):
        pending += block
        is_recent = np.arange(len(pending)) >= len(pending) - MARGIN_FRAMES - MIN_VOICE_FRAMES  # a voice may follow
        pending = pending[_dilate_voiced(pending) | is_recent]
        windows = []
        while len(pending) > WINDOW_FRAMES:
            window, pending = pending.split_at_pause(MIN_WINDOW_FRAMES, WINDOW_FRAMES)
            windows.append(window)
        yield windows, float(pending.times[0])
    if len(pending) and len(window := pending[_dilate_voiced(pending)]):
        yield [window], float(window.times[-1])


def _dilate_voiced(frames: AudioFrames) -> np.ndarray:
    return ndimage.maximum_filter1d(frames.voiced, 2 * MARGIN_FRAMES + 1, mode="constant")

"""The baselines that vtg is timed against."""

import subprocess
from pathlib import Path

import av
import numpy as np
import torch
import transformers
from av.video.reformatter import VideoReformatter
from torch import Tensor

from vtg.backbone import Source

SIDE_PIXELS = 224
BATCH_FRAMES = 32


class ClipBaseline:
    """One decoding pass, then CLIP ViT-B/32 in float32. Its weights are random, which does not change the time."""

    def __init__(self, device: torch.device) -> None:
        self.model = transformers.CLIPModel(transformers.CLIPConfig()).to(device).eval()

    def score_with_ffmpeg(self, path: Path) -> Tensor:
        """Run Lighthouse's CPU recipe, with a frame every 2 s. Its grounding model is not timed."""
        side = SIDE_PIXELS
        filters = f"fps=0.5,scale={side}:{side}:force_original_aspect_ratio=increase,crop={side}:{side}"
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", str(path), "-vf", filters]
        raw = subprocess.check_output([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
        return self._score_frames(np.frombuffer(bytearray(raw), np.uint8).reshape(-1, side, side, 3))

    def score_with_pyav(self, path: Path) -> Tensor:
        """Decode with FFmpeg's threads and keep a frame every 0.5 s, like vtg on a GPU."""
        frames, scaler = [], VideoReformatter()
        with av.open(path) as container:
            container.streams.video[0].thread_type = "AUTO"
            for frame in container.decode(video=0):
                if frame.time >= 0.5 * len(frames):
                    frames.append(scaler.reformat(frame, SIDE_PIXELS, SIDE_PIXELS, "rgb24").to_ndarray())
        return self._score_frames(np.stack(frames))

    @torch.inference_mode()
    def _score_frames(self, pixels: np.ndarray) -> Tensor:
        model = self.model
        batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(BATCH_FRAMES)
        outputs = [model.vision_model(pixel_values=batch.to(model.device) / 127.5 - 1) for batch in batches]
        frames = model.visual_projection(torch.cat([output.pooler_output for output in outputs]))
        text = model.text_model(input_ids=torch.ones(1, 77, dtype=torch.long, device=model.device))
        return (frames @ model.text_projection(text.pooler_output).T).cpu()


class StockBackbone:
    """vtg's backbone as transformers runs it, in float32."""

    def __init__(self, source: Source, device: torch.device) -> None:
        self.model = source.load_model().to(device)

    @torch.inference_mode()
    def encode_frames(self, count: int) -> Tensor:
        """Encode `count` random images that are already resized and on the device."""
        side = self.model.config.vision_config.image_size
        images = torch.randn(count, 3, side, side, device=self.model.device)
        return self.model.vision_model(pixel_values=images).pooler_output.cpu()

    @torch.inference_mode()
    def encode_text(self) -> Tensor:
        """Run one pass of the text tower. Every sentence is padded to the same length, so its words do not matter."""
        length = self.model.config.text_config.max_position_embeddings
        ids = torch.ones(1, length, dtype=torch.long, device=self.model.device)
        return self.model.text_model(input_ids=ids).pooler_output.cpu()

"""Text detection and recognition with RapidOCR, whose package contains the PP-OCRv6 models, on OpenVINO."""

import sys
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np
from rapidocr import EngineType, RapidOCR
from rapidocr.utils.process_img import get_rotate_crop_image

from vtg.common.cores import count_cores
from vtg.common.text import sanitize_text

MODEL_FILES = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
DETECTOR_STRIDE_PIXELS = 32  # the detector's input sides are multiples of this
RECOGNIZER_HEIGHT_PIXELS = 48
MIN_CONFIDENCE = 0.6  # the mean probability of a line's characters


class OcrEngine:
    """The two models, for one thread. Create one for each video: OpenVINO keeps buffers for every input shape."""

    def __init__(self) -> None:
        # Importing openvino sends an event to Google Analytics through this package. Without it, openvino uses a stub.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        parameters = {
            "Global.log_level": "error",
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "EngineConfig.openvino.inference_num_threads": count_cores(),
            "EngineConfig.openvino.enable_cpu_pinning": False,
            "Det.limit_side_len": DETECTOR_STRIDE_PIXELS,  # `detect_lines` has resized the input already
            "Rec.rec_img_shape": [3, RECOGNIZER_HEIGHT_PIXELS, RECOGNIZER_HEIGHT_PIXELS],  # no padding to 320 pixels
        }
        for stage, name in MODEL_FILES.items():  # with explicit paths, RapidOCR never downloads a model
            model_path = distribution("rapidocr").locate_file(f"rapidocr/models/{name}")
            parameters |= {f"{stage}.engine_type": EngineType.OPENVINO, f"{stage}.model_path": str(model_path)}
        self.pipeline: Any = RapidOCR(params=parameters)  # its output type depends on the stages that run

    def detect_lines(self, pixels: np.ndarray, scale: float) -> np.ndarray:
        """Return the corners `(N, 4, 2)` of each text line in `pixels`, clockwise from the top left, as (x, y).

        `pixels` is `(H, W, 3)` uint8 RGB. The detector receives it resized by `scale`.
        """
        size = np.array(pixels.shape[1::-1])
        input_size = np.maximum(np.round(size * scale / DETECTOR_STRIDE_PIXELS), 1).astype(int) * DETECTOR_STRIDE_PIXELS
        image = cv2.cvtColor(cv2.resize(pixels, input_size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
        corners = self.pipeline(image, use_det=True, use_rec=False).boxes
        return np.empty((0, 4, 2)) if corners is None else corners * size / input_size

    def recognize_line(self, pixels: np.ndarray, corners: np.ndarray) -> str:
        """Return the text within `corners` `(4, 2)` of `pixels`, or an empty string if it is illegible."""
        image = cv2.cvtColor(get_rotate_crop_image(pixels, corners.astype(np.float32)), cv2.COLOR_RGB2BGR)
        output = self.pipeline(image, use_det=False, use_rec=True)
        return sanitize_text(output.txts[0]) if output.txts and output.scores[0] >= MIN_CONFIDENCE else ""

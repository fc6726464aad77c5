"""Runs app.py under the real `spaces` package on a machine with no GPU.

Only CUDA is left out: the forked worker moves no weights, and the CPU's tower answers in place of the GPU's.
"""

import os
import runpy
from unittest.mock import patch

from vtg import ui

ui.import_gradio()
with (  # what `spaces` looks for, and a CPU build of torch lacks
    patch("torch.version.cuda", "12.8"),
    patch("torch._C._cuda_init", create=True),
    patch("torch.cuda._is_in_bad_fork", bool),
):
    import spaces.zero.torch

from vtg.backbone import FrameEncoder  # noqa: E402

encoders = {}
create, encode = FrameEncoder.__init__, FrameEncoder.__call__
server_pid = os.getpid()


def register_encoder(self, source, device, *args, **options):
    create(self, source, device, *args, **options)
    encoders[device.type] = self


def encode_without_cuda(self, pixels):
    assert (self.device.type == "cuda") == (os.getpid() != server_pid), (
        "the GPU's tower belongs in the fork, and only it"
    )
    return encode(self if self.device.type == "cpu" else encoders["cpu"], pixels)._replace(recipe=self.recipe)


FrameEncoder.__init__, FrameEncoder.__call__ = register_encoder, encode_without_cuda
spaces.zero.torch.init = spaces.zero.torch.move = lambda *args, **kwargs: None
runpy.run_path("app.py", run_name="__main__")

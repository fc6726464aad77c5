"""What `make run`, `gradio app.py` and Hugging Face Spaces start: the app, or the user study that VTG_STUDY names."""

import os
import sys

if sys.version_info < (3, 12):  # noqa: UP036
    sys.exit("vtg needs Python 3.12 or later. Run it with a newer one, as in: make run PYTHON=python3.15")

from vtg import cli, ui
from vtg.server import zerogpu

study = os.environ.get("VTG_STUDY")
if __name__ == "__main__" and (study or sys.argv[1:]):
    if study and zerogpu.is_zerogpu():
        zerogpu.register_noop_function()
    sys.argv[1:1] = ["study", "serve", study] if study else ["app"]
    cli.main()

with cli.handle_exits():
    ui.import_gradio()
    from vtg.ui.app import load_app

    demo = load_app()

    if __name__ == "__main__":
        demo.launch()

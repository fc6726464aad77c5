"""The app: its components, and the events that join them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import gradio as gr

import vtg
from vtg import limits
from vtg.common.files import get_cache_directory
from vtg.index.indexer import EncoderConfig
from vtg.models import MODEL_NAMES
from vtg.result import MATCH_THRESHOLD
from vtg.server import zerogpu
from vtg.server.api import create_endpoints
from vtg.server.hosting import App, format_size_error
from vtg.server.models import ModelRegistry
from vtg.server.service import VideoService
from vtg.server.store import CLOSED_TAB_SECONDS, Store
from vtg.ui import assets
from vtg.ui.events import MAX_EARLIER_QUERIES, STRICTNESS_PERCENT_RANGE, PageEvents, create_change_waiter
from vtg.ui.examples import Example, find_examples
from vtg.ui.player import GroundingPlayer
from vtg.video import start_idle_worker

if TYPE_CHECKING:
    from vtg.grounder import Grounder

TITLE = "vtg: find a moment in a video"
COUNT_CHOICES = [("auto", 0), *((str(count), count) for count in range(1, 11))]

# A tab keeps its controls' values through a reload. `gr.State` would not, and `gr.BrowserState` is shared by all tabs.
STORAGE_JS = "sessionStorage[`vtg controls ${location.pathname}`]"
SAVE_CONTROLS_JS = f"(...values) => {{ try {{ {STORAGE_JS} = JSON.stringify(values); }} catch {{}} }}"
RESTORE_CONTROLS_JS = f"(...values) => {{ try {{ return JSON.parse({STORAGE_JS}); }} catch {{ return values; }} }}"
SETTINGS_CHANGED_JS = "() => { dispatchEvent(new Event('vtg-settings')); }"
SUBMIT_JS = "(query) => { dispatchEvent(new CustomEvent('vtg-submit', { detail: { query } })); }"


def load_app(
    model: str = "game", backbone: str | None = None, device: str | None = None, examples: Path | None = None
) -> App:
    """Return the app for `vtg app`'s options. `examples` is a directory of videos to offer.

    A shipped model loads after the page is served. Any other loads first, so that a mistyped option fails at once.
    """
    start_idle_worker()
    example_list = find_examples(examples)
    if zerogpu.is_zerogpu():
        grounder, gpu_config = zerogpu.load_grounder(model, backbone)
        return build_app(grounder, example_list, gpu_config=gpu_config)
    load = partial(vtg.load, model, backbone, device)
    is_shipped = model in MODEL_NAMES and backbone is None and device in (None, "cpu")
    return build_app(ModelRegistry(model, load) if is_shipped else load(), example_list)


def build_app(
    grounder: "Grounder | ModelRegistry",
    examples: list[Example] | None = None,
    *,
    gpu_config: EncoderConfig | None = None,
) -> App:
    """Return the app as Gradio Blocks, to launch, or to mount with the options of its `hosting()`.

    Args:
        grounder: The default model. The shipped models that share its backbone are offered too.
        examples: The videos to offer; by default the built-in film.
        gpu_config: On ZeroGPU, the encoder that runs on the borrowed GPU.
    """
    examples = find_examples(None) if examples is None else examples
    models = grounder if isinstance(grounder, ModelRegistry) else ModelRegistry.from_grounder(grounder)
    service = VideoService(models, Store(get_cache_directory() / "uploads"), gpu_config)
    demo, events = App(TITLE, service), PageEvents(service, examples)

    with demo, gr.Column(elem_classes="vtg vtg-page"):
        with gr.Row(elem_classes="top"):
            gr.HTML(f"<h1>{_read_asset('../icon.svg')} vtg</h1>", apply_default_css=False, elem_classes="logo")
            query = gr.Textbox(
                label="What to find in the video",
                placeholder="Describe a moment: a dog catches a frisbee",
                show_label=False,
                max_lines=1,
                submit_btn="Find",
                elem_classes="query",
                html_attributes=gr.InputHTMLAttributes(autocomplete="off", enterkeyhint="search"),
            )
            # Not `gr.Accordion`: a moment after it first opens, it sets its controls back to their first values.
            gr.HTML(_read_asset("toggles.html"), apply_default_css=False, elem_classes="toggles")
            with gr.Column(elem_classes="drawer help"):
                gr.Markdown(_read_asset("help.md"))
            with gr.Row(elem_classes="drawer settings"):
                count = gr.Dropdown(COUNT_CHOICES, value=0, label="Segments", filterable=False)
                strictness = gr.Slider(
                    *STRICTNESS_PERCENT_RANGE, MATCH_THRESHOLD * 100, step=5, label="Strictness, %", buttons=[]
                )
                model = gr.Dropdown(models.names, label="Model", filterable=False)
                choices: list = [("nothing", ""), *models.names]
                compared_model = gr.Dropdown(choices, value="", label="Compare with", filterable=False)
        # Not `gr.File` and `gr.Examples`: they cannot keep the old video until the new one is accepted.
        bar = gr.HTML(
            html_template=_read_asset("page.html"),
            js_on_load=assets.build_mount_script("page/page"),
            apply_default_css=False,
            server_functions=[create_change_waiter(service.store)],
            config=_build_page_config(examples),
            status=None,
            reply=None,
        )
        player = GroundingPlayer()

        # These bypass the queue, so that a query never waits behind indexing, and keep no stream open, since Gradio
        # reloads the page when one breaks. The bar repeats `refresh_page` while its video has running jobs.
        quiet: dict = {"show_progress": "hidden", "show_progress_on": [], "api_visibility": "private"}
        direct: dict = quiet | {"queue": False, "trigger_mode": "multiple"}
        settings: list = [count, strictness, model, compared_model]
        latest: dict = direct | {"trigger_mode": "always_last", "preprocess": False}  # takes a half-typed number
        bar.input(events.refresh_page, [bar, *settings], [bar, player], **latest)
        bar.upload(events.open_video, None, bar, trigger_mode="multiple", **quiet)  # queued, for ZeroGPU's quota
        bar.edit(events.add_subtitles, None, bar, **direct)
        bar.stop(events.cancel_jobs, **direct)
        bar.delete(events.delete_video, **direct)
        bar.download(events.download_file, None, bar, **direct)

        controls = [query, *settings]
        query.submit(None, query, js=SUBMIT_JS, **quiet)
        gr.on([setting.change for setting in settings], None, js=SETTINGS_CHANGED_JS, **quiet)
        gr.on([control.change for control in controls], None, controls, js=SAVE_CONTROLS_JS, **quiet)
        demo.load(None, controls, controls, js=RESTORE_CONTROLS_JS, **quiet)

        for endpoint in create_endpoints(service):
            gr.api(endpoint)
    demo.queue(default_concurrency_limit=None, api_open=False)  # unbounded: the job queues set the limits
    return demo


def _build_page_config(examples: list[Example]) -> dict:
    closed = _format_duration(min(CLOSED_TAB_SECONDS, limits.MAX_KEEP_SECONDS))
    unused = _format_duration(limits.MAX_KEEP_SECONDS)
    return {
        "examples": [{"title": one.title, "queries": one.queries, "poster": one.render_poster()} for one in examples],
        "maxEarlier": MAX_EARLIER_QUERIES,
        "maxBytes": limits.MAX_UPLOAD_BYTES,
        "sizeError": format_size_error(),
        "limits": f"Any common format, up to {limits.MAX_UPLOAD_BYTES / 1e9:.3g} GB "
        f"and {_format_duration(limits.MAX_DURATION_SECONDS)}",
        "retention": f"Nobody else can see your video. It is deleted {closed} after you close its last tab, "
        f"after {unused} without use, or at once with “Delete”.",
    }


def _read_asset(name: str) -> str:
    return (assets.STATIC / "page" / name).read_text(encoding="utf-8")


def _format_duration(seconds: float) -> str:
    amount, unit = (seconds / 3600, "hour") if seconds >= 3600 else (seconds / 60, "minute")
    return f"{amount:.3g} {unit}{'' if amount == 1 else 's'}"

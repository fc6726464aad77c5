"""A page with nothing but the player, the scenes to show in it, and the actions of a user."""

from playwright.sync_api import expect

from tests.videos import SECONDS, make_video
from vtg import Result
from vtg.ui import assets
from vtg.ui.scene import build_scene, read_filmstrip

PAGE_SCRIPT = """
function resetPlayer() {
  window.player?.show();
  window.events = [];
  window.player = new Player({ onedit: (label) => events.push({ edit: label }) });
  root.replaceChildren(player.element);
  scrollTo(0, 0);
}
// A callback's replies are given by the JSON of its argument.
function showScene(scene) {
  for (const name of ["method", "transcript"].filter((name) => scene[name])) {
    const replies = scene[name];
    scene[name] = async (argument) => (events.push({ [name]: argument }), replies[JSON.stringify(argument)]);
  }
  player.show({ key: "video", url: "ok_h264.mp4", frames: thumbnails, ...scene });
}
addEventListener("vtg-download", ({ detail: { done, ...request } }) => (events.push({ download: request }), done()));
resetPlayer();
"""
DOWNLOADS = [{"kind": "clip", "text": "Clip"}]


def write_player_page(directory):
    frames = read_filmstrip(make_video("ok_h264.mp4", directory), SECONDS)
    script = f"const {{ Player }} = {assets.build_bundle('player/player')}; const thumbnails = {frames};{PAGE_SCRIPT}"
    head = '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    (path := directory / "page.html").write_text(
        f'{head}<div id="root" class="vtg"></div><script>{script}</script>', encoding="utf-8"
    )
    return path


def make_result(segments=((4, 8, 0.9),), words=None, **fields):
    """A result for the test video, with samples at 2, 6 and 10 s. `words` maps each text to its three scores."""
    words = {"green": [0, 1, 0]} if words is None else words
    return Result.from_dict(
        {
            "query": " ".join(words),
            "duration": SECONDS,
            "segments": [segment if isinstance(segment, dict) else list(segment) for segment in segments],
            "times": [2, 6, 10],
            "words": [{"text": text, "scores": scores} for text, scores in words.items()],
        }
        | fields
    )


class PlayerDriver:
    """As a context manager, it starts with a new player and fails if the page has logged an error."""

    def __init__(self, page):
        self.page, self.find = page, page.locator
        self.playhead = page.get_by_role("slider", name="Playhead")
        self.card_times = page.locator(".card:not(.weak) b")
        self.chosen_card = page.locator(".card[aria-pressed=true]")

    def __enter__(self):
        self.page.mouse.move(0, 0)
        self.page.evaluate("sessionStorage.clear(), resetPlayer()")
        self.page.problems.clear()
        return self

    def __exit__(self, *_):
        assert self.page.problems == []

    def show_result(self, result=None, count=None, compared=None, **fields):
        scene = build_scene(result or make_result(), count, compared) | {"editable": True, "name": "a.mp4"} | fields
        scene["answer"]["downloads"] = DOWNLOADS
        self.show_scene(scene)

    def show_scene(self, scene):
        self.page.evaluate("showScene", scene)
        self.wait_for_video("video.readyState > 1 && !video.seeking && player.playback.isReady")

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def press_key(self, key):
        self.page.keyboard.press(key)

    def get_events(self, name):
        return [event[name] for event in self.page.evaluate("JSON.parse(JSON.stringify(events))") if name in event]

    def request_download(self):
        self.click_button("Clip")
        return self.get_events("download")[-1]

    def get_time(self):
        return self.page.evaluate("player.playback.time")

    def wait_for_video(self, condition):
        self.page.wait_for_function(f"() => {{ const {{ video }} = player.stage; return {condition}; }}", polling=30)

    def move_pointer(self, time, row=".row.axis"):
        """Move the mouse to `time` on a row of the unzoomed timeline."""
        self.page.evaluate("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }")
        (track := self.find(f"{row} .track").first).evaluate("track => track.scrollIntoView({ block: 'nearest' })")
        box, duration = track.bounding_box(), self.page.evaluate("player.scene.duration")
        self.page.mouse.move(box["x"] + time / duration * box["width"], box["y"] + box["height"] / 2)

    def drag_pointer(self, start, end, row=".row.axis"):
        self.move_pointer(start, row)
        self.page.mouse.down()
        self.move_pointer(end, row)
        self.page.mouse.up()
        self.wait_for_video("!video.seeking && video.readyState > 1")

    def seek_to(self, time):
        self.drag_pointer(time, time)

    def expect_cards(self, *spans):
        expect(self.card_times).to_have_text([f"0:{start:04.1f} – 0:{end:04.1f}" for start, end in spans])

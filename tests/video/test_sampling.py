from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.video.frames import read, read_in_process
from tests.videos import encode
from vtg.video import decode, open_video, plan, sampling, source
from vtg.video.decode import decode_frames
from vtg.video.plan import PRIORITY_SAMPLES, plan_passes
from vtg.video.timeline import Timeline

HD_PIXELS = 1920 * 1080
RANDOM = np.random.default_rng(0)
FIELDS = RANDOM.integers(0, 216, (3, 6, 16, 3), np.uint8).repeat(60, 1).repeat(60, 2)
SCENERY = FIELDS + RANDOM.integers(0, 40, (3, 90, 240, 1), np.uint8).repeat(4, 1).repeat(4, 2)  # with a grain


def make_timeline(seconds, rate, key_interval):
    """Return the timeline of a video that is too costly to decode in full."""
    numbers = np.arange(round(seconds * rate))
    keys = numbers // key_interval * key_interval
    sizes = np.where(keys == numbers, 100_000, 20_000)
    return Timeline(np.round(numbers / rate, 6), numbers, keys, numbers, keys, sizes, len(numbers) / rate, True, ())


def get_sample_times(timeline):
    return np.sort(np.concatenate([each.times for each in plan_passes(timeline, HD_PIXELS, 2.0)]))


def draw_panning_frame(time):
    """A moving camera, with cuts at 3.52 s and 9.4 s."""
    shift = round(time * 25) // 2 * 2
    return SCENERY[int(time > 3.5) + int(time > 9.39), :, shift : shift + 640]


@pytest.fixture(scope="module", params=["libx264", "libx265"])
def panning_video(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    options = {"g": "125"}
    if request.param == "libx265":
        options["x265-params"] = "log-level=none:pools=1:scenecut=0:temporal-layers=3"
    return encode(path, request.param, draw=draw_panning_frame, options=options)


@pytest.mark.parametrize("rate", [12, 25, 30000 / 1001, 60])
@pytest.mark.parametrize("key_interval", [1, 12, 30, 60, 150, 250, 10**6])
def test_samples_leave_no_gap_and_are_not_many_more_than_that_takes(rate, key_interval):
    timeline = make_timeline(100, rate, key_interval)
    times = get_sample_times(timeline)
    assert np.diff(times).min() > 0 and np.diff(times).max() <= 2.011
    assert times[0] <= 1.22 and timeline.duration - times[-1] <= 1.22
    # At a high frame rate, another sample can cost less than decoding further.
    assert len(times) <= (1.3 if rate < 60 else 1.6) * 50


@pytest.mark.parametrize("rate", [30, 30000 / 1001])
def test_with_a_key_frame_each_second_nothing_else_is_decoded(rate):
    timeline = make_timeline(60, rate, 30)
    frames = timeline.find_frames_at(get_sample_times(timeline))
    assert len(frames) == 30 and (frames % 30 == 0).all()


def test_a_short_clip_gets_a_few_samples():
    assert len(get_sample_times(make_timeline(3, 30, 30))) in (5, 6)


def test_each_pass_halves_the_largest_gap():
    passes = plan_passes(make_timeline(3600, 30, 150), HD_PIXELS, 2.0)
    assert len(passes[0].times) == PRIORITY_SAMPLES
    so_far = [np.sort(np.concatenate([[0, 3600], *(p.times for p in passes[: n + 1])])) for n in range(len(passes))]
    gaps = np.array([np.diff(times).max() for times in so_far])
    assert gaps[0] <= 1.1 * 3600 / PRIORITY_SAMPLES and (gaps[1:] <= gaps[:-1] / 2).all()


@given(seconds=st.integers(20, 400), key_interval=st.sampled_from([1, 30, 250, 600, 10**6]))
def test_the_first_samples_are_one_from_each_eighth_and_none_comes_twice(seconds, key_interval):
    timeline = make_timeline(seconds, 30, key_interval)
    passes = plan_passes(timeline, HD_PIXELS, 2.0)
    priority_times = np.array(passes[0].priority_times or passes[0].times)
    assert (PRIORITY_SAMPLES * priority_times / timeline.duration).astype(int).tolist() == list(range(PRIORITY_SAMPLES))
    times = np.concatenate([each.times for each in passes])
    assert len(np.unique(times)) == len(times)


@pytest.mark.parametrize("name", ["ok_h264.mp4", "ok_one_key_frame.mp4", "ok_anim.gif"])
@pytest.mark.parametrize("gap", [1, 0.08])
def test_the_first_frames_that_come_span_the_video(video, name, gap):
    with open_video(video(name), max_gap_seconds=gap) as reader:
        times = [frame.time for frame in reader]
    assert [int(time / 1.5) for time in times[:PRIORITY_SAMPLES]] == list(range(PRIORITY_SAMPLES))
    assert len(set(times)) == len(times) == reader.sample_count


def test_a_two_second_event_between_the_key_frames_of_a_still_scene_is_sampled(tmp_path):
    def draw_still_scene(time):
        pixels = SCENERY[0, :, :640].copy()
        pixels[100:200, 200:300] = (255, 0, 0) if 6.4 <= time < 8.4 else 0
        return pixels

    reader, frames = read(encode(tmp_path / "door.mp4", draw=draw_still_scene, options={"g": "250"}), short_side=360)
    assert [6.4 <= frame.time < 8.4 for frame in frames if frame.pixels[150, 250, 0] > 200] in ([True], [True, True])
    assert np.sort(reader.cuts[np.argsort(reader.cuts[:, 1])[-2:], 0]) == pytest.approx([6.4, 8.4], abs=0.17)


def test_skipping_frames_changes_no_pixel(panning_video):
    _, timeline = sampling.scan_video(panning_video)
    requested = np.arange(3, 300, 37)
    with source.Source(panning_video) as plain:
        every = plain.container.decode(video=0)
        expected = {number: frame.to_ndarray() for number, frame in enumerate(every) if number in requested}
    with source.Source(panning_video) as fast:
        decoded = {number: frame.to_ndarray() for number, frame in decode_frames(fast, timeline, requested)}
    assert len(decoded) < 200
    assert all(np.array_equal(decoded[number], expected[number]) for number in requested)


def test_cuts_stand_out_from_motion_though_most_frames_are_not_decoded(panning_video):
    reader, frames = read(panning_video)
    times, strengths = reader.cuts.T
    assert times[strengths > 0.5] == pytest.approx([3.52, 9.4], abs=0.17)
    assert (np.diff(np.searchsorted([frame.time for frame in frames], times)) > 0).all()
    assert ((strengths >= 0) & (strengths <= 1)).all()


def test_a_video_is_read_the_same_each_time(panning_video):
    first, second = open_video(panning_video, max_gap_seconds=0.4), open_video(panning_video, max_gap_seconds=0.4)
    for one, other in zip(first, second, strict=True):
        assert one.time == other.time and np.array_equal(one.pixels, other.pixels)
    assert np.array_equal(first.cuts, second.cuts)


def test_a_frame_that_stays_is_sampled_again_and_its_end_is_a_cut(tmp_path):
    reader, frames = read(encode(tmp_path / "slides.mp4", numbers=[0, 237, 299], options={"bf": "0"}))
    assert np.diff([frame.time for frame in frames]).max() <= 2.011
    assert reader.cuts[:, 0] == pytest.approx([237 / 25])


@pytest.mark.parametrize("frame_cost", [0.15, 3], ids=["all frames decoded", "some frames decoded"])
def test_every_shot_gets_a_sample(tmp_path, monkeypatch, frame_cost):
    cut_times = [3.2, 3.8, 4.4, 7.2, 7.8]

    def draw_shot(time):
        return SCENERY[np.searchsorted(cut_times, time + 1e-6) % 3, :108, :192]

    monkeypatch.setattr(plan, "DECODE_COST_PER_FRAME", frame_cost)
    path = encode(tmp_path / "advert.mp4", draw=draw_shot, options={"g": "100", "sc_threshold": "40"})
    frames, attributes = read_in_process(path, 2)
    assert set(np.searchsorted(cut_times, [frame.time for frame in frames], "right")) == set(range(6))
    assert len(frames) == attributes["sample_count"] <= 10
    assert attributes["cuts"][attributes["cuts"][:, 1] >= 0.15, 0] == pytest.approx(cut_times)


def test_samples_are_evenly_spaced_unless_adaptive(panning_video):
    times = [frame.time for frame in read(panning_video, max_gap_seconds=0.5, adaptive=False)[1]]
    assert times == pytest.approx(np.arange(0.25, 12, 0.5))


@pytest.mark.parametrize("gap", [0.5, 1.7])
@pytest.mark.parametrize(
    "name", ["ok_h264.mp4", "ok_open_gop.mp4", "ok_hevc.mp4", "ok_vp9.webm", "ok_mpegts.ts", "ok_rot90.mp4"]
)
def test_parallel_decoding_gives_the_same_samples_as_one_decoder(video, monkeypatch, name, gap):
    monkeypatch.setattr(plan, "DECODE_COST_PER_FRAME", 3)
    monkeypatch.setattr(decode, "ThreadPoolExecutor", executor := Mock(wraps=decode.ThreadPoolExecutor))
    monkeypatch.setattr(decode, "count_cores", lambda: 1)
    expected_frames, expected = read_in_process(video(name), gap)
    executor.assert_not_called()
    monkeypatch.setattr(decode, "count_cores", lambda: 4)
    frames, actual = read_in_process(video(name), gap)
    executor.assert_called()
    for frame, expected_frame in zip(frames, expected_frames, strict=True):
        assert frame.time == expected_frame.time and np.array_equal(frame.pixels, expected_frame.pixels)
    assert np.array_equal(actual["cuts"], expected["cuts"]) and actual["warnings"] == ()


def test_chunks_too_large_to_buffer_are_decoded_sequentially(video, monkeypatch):
    monkeypatch.setattr(decode, "count_cores", lambda: 4)
    monkeypatch.setattr(decode, "MAX_BUFFERED_BYTES", 1000)
    monkeypatch.setattr(decode, "ThreadPoolExecutor", None)
    assert len(read_in_process(video("ok_h264.mp4"), 2)[0]) == 6

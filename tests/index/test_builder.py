import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import vtg
from vtg.index import Index, builder
from vtg.index.builder import add_samples, index_file, index_frames
from vtg.video import Frame, write_video


def build_index(path, config, cache=None, **options):
    [index] = index_file(path, config, cache, provisional=False, **options)
    return index


def assert_same_index(actual, expected):
    actual, expected = actual.to_arrays(), expected.to_arrays()
    assert actual.keys() == expected.keys()
    for name in expected:
        assert np.array_equal(actual[name], expected[name]), name


def assert_consistent(index):
    count = len(index.times)
    assert (np.diff(index.times) > 0).all() and (index.edges[:-1] <= index.times).all()
    assert (index.times <= index.edges[1:]).all()
    assert len(index.thumbnails) == len(index.regions.picture_of) == len(index.motion) + 1 == count
    regions = index.regions.vectors[index.regions.picture_of, 0] / index.regions.lengths[index.regions.picture_of, :1]
    assert np.allclose(regions, index.features, atol=0.02), "each sample keeps its own regions"


def test_a_short_video_goes_from_a_coarse_index_to_a_dense_one(short_video, config):
    *partials, final = index_file(short_video, config, None)
    assert (np.diff([index.progress for index in [*partials, final]]) > 0).all() and final.complete
    assert partials[0].coarse.all() and partials[0].duration == final.duration == 24
    assert any(index.coarse is not None and not index.coarse.all() for index in partials)
    for index in [*partials, final]:
        assert_consistent(index)
    assert final.coarse is None and final.recipe == "full" and {8, 16} <= set(final.edges)
    assert final.times == pytest.approx(np.arange(0.25, 24, 0.5))
    assert_same_index(build_index(short_video, config), final)


@pytest.mark.parametrize(
    ("video", "device", "options", "sample_count", "recipe"),
    [
        ("short_video", "cpu", {"refine": False}, 12, "coarse"),
        ("short_video", "cpu", {"interval": 1}, 24, "full"),
        ("short_video", "cpu", {"interval": 3, "refine": False}, 8, "coarse"),
        ("long_video", "cpu", {}, 60, "coarse"),
        ("long_video", "cpu", {"interval": 4}, 30, "full"),
        ("long_video", "cuda", {}, 240, "full"),
    ],
)
def test_the_options_and_the_device_select_one_pass(
    request, config, cache, video, device, options, sample_count, recipe
):
    path, config = request.getfixturevalue(video), replace(config, device=device)
    assert builder.load_cached_index(path, config, cache, **options) is None
    *partials, final = index_file(path, config, cache, **options)
    assert {index.recipe for index in [*partials, final]} == {recipe} and len(final.times) == sample_count
    assert (final.coarse is None) == (recipe == "full") and not any(index.complete for index in partials)
    assert_same_index(builder.load_cached_index(path, config, cache, **options), final)


@pytest.mark.parametrize("interval", [0, -1, 1e-4, float("nan"), float("inf")])
def test_an_invalid_interval_is_refused(short_video, config, interval):
    with pytest.raises(vtg.InputError, match=f"interval is {interval}"):
        build_index(short_video, config, interval=interval)


def test_a_cached_coarse_index_is_the_first_step_of_the_dense_one(short_video, config, cache):
    coarse = build_index(short_video, config, cache, refine=False)
    config.coarse.encode.batch_sizes.clear()
    assert builder.load_cached_index(short_video, config, cache) is None
    first, *_, final = index_file(short_video, config, cache)
    assert np.array_equal(first.features, coarse.features) and not first.complete and final.coarse is None
    assert not config.coarse.encode.batch_sizes


def test_with_a_placeholder_the_encoder_gets_only_full_batches(long_video, config):
    placeholder = next(index_file(long_video, config, None))
    config = replace(config, batch_size=100, skip_still=False)
    *partials, final = index_file(long_video, config, None, interval=0.5, placeholder=placeholder)
    assert config.encode.batch_sizes == [100, 100, 40] and len(final.times) == 240
    assert placeholder.progress < partials[0].progress and np.array_equal(partials[0].times, placeholder.times)


def test_added_samples_replace_nearby_coarse_ones_and_keep_the_cuts(long_video, config, cache):
    coarse = build_index(long_video, config, cache)
    index = add_samples(coarse, long_video, [-3, 39.6, 40.1, 40.2, 41.1, 500], config, cache)
    assert index.times[~index.coarse].tolist() == [0.25, 39.75, 40.25, 41.25, 119.75]
    assert set(coarse.times) - set(index.times) == {41} and {40, 80} <= set(index.edges)
    assert_consistent(index)
    cut = index.sample_at(39.9)
    assert index.motion[cut].mean() > 100 > index.motion[[cut - 1, cut + 1]].mean()
    assert add_samples(index, long_video, [40.3], config, cache) is index
    assert sum(config.encode.batch_sizes) == 5
    assert_same_index(add_samples(coarse, long_video, index.times[~index.coarse], config, cache), index)
    assert sum(config.encode.batch_sizes) == 5


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(times=st.lists(st.floats(0, 24), max_size=8))
def test_added_samples_do_not_depend_on_the_cache(short_video, config, cache, times):
    """All examples share one cache."""
    coarse = build_index(short_video, config, cache, refine=False)
    index = add_samples(coarse, short_video, times, config, cache)
    assert_same_index(index, add_samples(coarse, short_video, times, config, None))
    assert_consistent(index)


def test_a_still_scene_is_encoded_once_and_a_small_change_again(config):
    still = np.full((224, 400, 3), 90, np.uint8)
    changed = still.copy()
    changed[100:116, 200:216] = 200
    index = index_frames((Frame(time, changed if time == 5 else still) for time in range(10)), config)
    assert sum(config.encode.batch_sizes) == 2 and len(index.times) == 10


def test_an_encoder_with_another_recipe_is_refused(short_video, config):
    with pytest.raises(vtg.InputError, match="with one encoder"):
        build_index(short_video, replace(config, recipe="torch.float16"))


def test_progress_advances_while_a_batch_is_partly_full(config, tmp_path):
    shades = [10, 60, 110, 160, *[210] * 396]
    frames = (Frame(2 * number, np.full((32, 32, 3), shade, np.uint8)) for number, shade in enumerate(shades))
    steps = index_file(write_video(frames, tmp_path / "a.mp4"), replace(config, batch_size=128, coarse=None), None)
    assert np.diff([0, *(step.progress for step in steps)]).max() < 0.1


def test_a_reused_array_and_pil_images_give_the_same_index(config):
    images = np.random.default_rng(0).integers(256, size=(2, 3, 3, 3), dtype=np.uint8).repeat(20, 1).repeat(20, 2)

    def reuse_buffer(buffer=images[0] * 0):
        for time, image in enumerate(images):
            buffer[:] = image
            yield time, buffer

    expected = index_frames(enumerate(images), config)
    assert_same_index(index_frames(reuse_buffer(), config), expected)
    assert_same_index(
        index_frames(enumerate(Image.fromarray(each).convert("RGBA") for each in images), config), expected
    )
    assert (expected.recipe, index_frames(enumerate(images), config, refine=False).recipe) == ("full", "coarse")


def test_full_size_frames_are_encoded_in_batches_of_bounded_size(config, monkeypatch):
    monkeypatch.setattr(builder, "MAX_BATCH_BYTES", 2 * 64 * 64 * 3)
    frames = ((time, np.full((64, 64, 3), 30 * time, np.uint8)) for time in range(8))
    index_frames(frames, replace(config, batch_size=128))
    assert config.encode.batch_sizes == [3, 3, 2]


@pytest.mark.parametrize("frames", [np.zeros((4, 2, 9, 3), np.uint8), [Image.new("RGB", (9, 9))], [("a", "b")], None])
def test_frames_without_times_are_refused(config, frames):
    with pytest.raises(vtg.InputError, match="seconds, image"):
        index_frames(frames, config)


def test_a_saved_or_pickled_index_is_unchanged(short_video, config, tmp_path):
    index = build_index(short_video, config, refine=False)
    index.save(str(tmp_path / "index.npz"))
    assert_same_index(Index.load(str(tmp_path / "index.npz")), index)
    assert_same_index(pickle.loads(pickle.dumps(index)), index)
    assert_same_index(Index.load(tmp_path / "index.npz", thumbnails=False), replace(index, thumbnails=()))

import multiprocessing
import pickle

import numpy as np
import pytest

import vtg
from vtg.index import Index
from vtg.index.builder import add_samples
from vtg.video.example import example_video


def test_a_query_leaves_the_index_unchanged_and_a_saved_one_answers_the_same(grounder, film, tmp_path):
    film.save(tmp_path / "film.npz")
    before, result = pickle.dumps(film), grounder.ground(film, "a lion")
    assert pickle.dumps(film) == before
    for index in (Index.load(tmp_path / "film.npz"), pickle.loads(before)):
        assert (index.revision, index.recipe) == (grounder.backbone.source.revision, grounder.encoder_config.recipe)
        assert grounder.ground(index, "a lion") == result


def test_coarse_and_added_samples_answer_together(grounder):
    *_, coarse = grounder.open_video(example_video(), refine=False).read("visual")
    index = add_samples(coarse, example_video(), [17, 18], grounder.encoder_config, None)
    best = grounder.ground(index, "a lion").segments[0]
    assert 14 <= best.start < best.end <= 22.1
    for seconds in (15, 17.25):
        assert grounder.where(index, "a lion", seconds)["lion"].max() > 0.5


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_index_and_answer(grounder, film):
    grounder.ground(film, "a tower")
    context = multiprocessing.get_context("fork")
    answers = context.Queue()

    def index_and_answer():
        index = grounder.index([(0, np.zeros((32, 32, 3), np.uint8))])
        answers.put((len(index.times), grounder.ground(film, "a lion with a mane").found))

    process = context.Process(target=index_and_answer, daemon=True)
    process.start()
    try:
        assert answers.get(timeout=120) == (1, True)
    finally:
        process.kill()


def test_a_path_or_another_backbones_index_is_refused(grounder, film):
    with pytest.raises(vtg.InputError, match=r"grounder\.index"):
        grounder.ground("holiday.mp4", "a lion")
    with pytest.raises(vtg.InputError, match="from someone/else"):
        grounder.ground(Index(film.times, film.edges, film.features, "someone/else"), "a lion")

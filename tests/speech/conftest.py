import pytest

from tests.speech.fixtures import MUSIC, SAMPLE_RATE, VOICE, make_silence, write_video


@pytest.fixture(scope="session")
def talk(tmp_path_factory):
    """A video with music, silence, and three spoken sentences from 20 s."""
    path = tmp_path_factory.mktemp("talk") / "talk.mp4"
    return write_video(path, MUSIC[: 12 * SAMPLE_RATE], make_silence(8), VOICE, make_silence(3))

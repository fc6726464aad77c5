import httpx2
import pytest

from tests.study.scripted import read_all_text, run_command, take_study
from tests.study.stand_ins import make_fake_hub
from vtg.errors import DataError, StorageError
from vtg.study import bucket
from vtg.study.session import Session
from vtg.study.store import read_answers


@pytest.fixture
def mount(tmp_path):
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def hub(mount, edit_settings, monkeypatch):
    edit_settings("", 'bucket = "someone/study"\ncompletion.code = "OLD"\n')
    api = make_fake_hub(mount)
    monkeypatch.setattr(bucket, "HfApi", lambda: api)
    return api


def count_steps(directory):
    return [len(answers) for answers in read_answers(directory).by_participant.values()]


def test_pushing_after_a_pull_changes_the_code_and_no_answer(study, mount, edit_settings, hub):
    run_command("push", study)
    assert hub.create_bucket.call_args.kwargs["private"]
    space = Session(mount)
    take_study(space, "p", steps=5)
    run_command("pull", study)
    assert count_steps(study) == [5]
    take_study(space, "p")
    edit_settings("OLD", "NEW")
    run_command("push", study)
    assert count_steps(mount) == count_steps(study) == [26] and space.get_screen("p")["code"] == "NEW"
    uploaded = [name for call in hub.batch_bucket_files.call_args_list for _, name in call.kwargs["add"]]
    assert not [name for name in uploaded if name.startswith(("answers", "report", "videos"))]


def test_a_shorter_file_in_the_bucket_replaces_no_answer(study, mount):
    run_command("push", study)
    take_study(Session(mount), "p")
    run_command("pull", study)
    [path] = mount.glob("answers/*")
    path.write_text(path.read_text().splitlines(keepends=True)[0])
    run_command("pull", study)
    assert count_steps(study) == [26]


def test_an_edit_that_the_buckets_answers_forbid_is_not_uploaded(study, mount, edit_settings):
    run_command("push", study)
    take_study(Session(mount), "p", steps=1)
    edit_settings("Watch", "Look")
    run_command("build", study)
    with pytest.raises(DataError, match="has answers, so instructions cannot change"):
        run_command("push", study)
    assert "Watch" in Session(mount).get_screen("p")["html"]


def test_a_withdrawal_reaches_the_bucket_and_its_server(study, mount):
    run_command("push", study)
    space = Session(mount)
    name = take_study(space, "p", text="my secret")[-1]["participant"]
    take_study(space, "q")
    run_command("withdraw", study, name)
    run_command("pull", study)
    assert name not in read_all_text(study) + read_all_text(mount) and count_steps(study) == [26]
    assert space.get_screen("p")["kind"] == "consent"


def test_a_public_bucket_and_another_studys_are_refused(study, mount, hub):
    hub.bucket_info.return_value.private = False
    with pytest.raises(StorageError, match="is public"):
        run_command("push", study)
    hub.bucket_info.return_value.private = True
    (mount / "pseudonyms.key").write_text("0123")
    with pytest.raises(DataError, match="holds another study"):
        run_command("push", study)
    hub.batch_bucket_files.assert_not_called()


def test_without_the_bucket_a_withdrawal_is_not_done_by_half(study, hub):
    take_study(Session(study), "p")
    hub.list_bucket_tree.side_effect = httpx2.ProxyError("502 Bad Gateway")
    with pytest.raises(StorageError, match=r"someone/study cannot be used \(ProxyError: 502"):
        run_command("withdraw", study, "p")
    assert count_steps(study) == [26]

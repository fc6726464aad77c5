"""Deletes participants from everything that a study stores."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from vtg.errors import DataError, InputError, StorageError
from vtg.study import bucket, store
from vtg.study.design import load_design
from vtg.study.report import REPORT_FILES, has_report, write_report
from vtg.study.settings import read_settings
from vtg.study.validation import update_ground_truth


def withdraw_participants(directory: Path, ids: Sequence[str]) -> list[str]:
    """Delete these participants' answers, also from renamed directories and the bucket. Return their pseudonyms.

    Each of `ids` is a pseudonym or the id in a link. An unknown id, or invalid input to the report, deletes nothing.
    """
    settings, key = read_settings(directory), store.read_key(directory)
    remote = [PurePosixPath(file.path) for file in bucket.list_files(settings.bucket)] if settings.bucket else []
    local = {*directory.rglob("*.jsonl"), *(directory / store.ANSWERS_DIRECTORY).glob("*.jsonl")}  # may be a symlink
    known = {pseudonym for path in (*local, *remote) if (pseudonym := store.parse_pseudonym(path.name))}
    pseudonyms = []
    for identity in ids:
        if not (matches := known & {store.compute_pseudonym(key, identity), re.sub(r"\s", "", identity).upper()}):
            raise DataError(f"no answers are stored for {identity!r}, so nothing was deleted; check the id")
        pseudonyms += sorted(matches)

    had_report = has_report(directory)
    rewrites_report = had_report and bool(store.list_first_files(directory).keys() - pseudonyms)
    if rewrites_report:
        try:
            update_ground_truth(
                load_design(directory, store.read_answers(directory).design_id), directory / settings.items
            )
        except InputError as error:
            raise DataError(f"nothing was deleted, since the report could not be written again: {error}") from None

    names = [
        str(path) for path in remote if store.parse_pseudonym(path.name) in pseudonyms or str(path) in REPORT_FILES
    ]
    if names:
        with bucket.open_hub(settings.bucket) as api:
            api.batch_bucket_files(settings.bucket, delete=names)
    try:
        # The report goes first: after an interruption, the remaining answers let the command run again.
        for path in filter(Path.is_file, (directory / name for name in REPORT_FILES)):
            if had_report or any(pseudonym.encode() in path.read_bytes() for pseudonym in pseudonyms):
                path.unlink()
        for path in local:
            if store.parse_pseudonym(path.name) in pseudonyms:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{path.name} cannot be deleted ({error.strerror}); close it, and try again") from None
    if rewrites_report:
        try:
            write_report(directory)
        except InputError as error:
            raise StorageError(f"the answers were deleted, but the report was not written again: {error}") from None
    return pseudonyms

"""Finds the boundaries of concatenated recordings in a transport stream (ISO/IEC 13818-1, section 2.4.4).

Its repeated program tables give the packet id of the video. PyAV knows only the ids that are present at the start.
"""

import mmap
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vtg.video.worker_process import send_heartbeat

ASSOCIATION_TABLE_ID = 0  # it lists the programmes; a program map table lists one programme's streams
VIDEO_STREAM_TYPES = (0x01, 0x02, 0x10, 0x1B, 0x24, 0x33, 0xEA)  # MPEG-1, -2 and -4, H.264, HEVC, VVC, VC-1
PACKET_HEADER_BYTES = 4
_TABLE_START = re.compile(rb"\x00[\x00\x02]\xb0")
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@dataclass(frozen=True)
class Recording:
    """A byte range in which the video stream keeps its packet id and its codec."""

    start: int
    end: int
    video_offset: int = 0  # bytes after `start`; a radio programme may come first


def find_recordings(path: Path) -> list[Recording]:
    """Return the recordings in `path`. Of concurrent programmes, the first with video is used while it is listed."""
    starts: list[int] = []
    listed: set[bytes] = set()
    programme = video_stream = association_position = None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for position, table in _read_tables(data):
            if table[0] == ASSOCIATION_TABLE_ID:
                listed, association_position = (
                    {table[offset : offset + 2] for offset in range(8, len(table), 4)},
                    position,
                )
            elif (table[3:5] == programme or programme not in listed) and (current := _find_video_stream(table)):
                if current != video_stream:
                    starts.append(position if association_position is None else association_position)
                programme, video_stream, association_position = table[3:5], current, None
        first, *joins = starts or [0]
        edges = zip([0, *joins], [*joins, len(data)], strict=True)
    return [Recording(start, end, 0 if start else first) for start, end in edges]


def _read_tables(data: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Yield the packet offset and the content of each table with a valid checksum."""
    for match in _TABLE_START.finditer(data):
        send_heartbeat()
        start = match.start() + 1
        table = data[start : start + 3 + int.from_bytes(data[start + 2 : start + 3])]
        # MPEG's CRC is zlib's with the bits reversed.
        if len(table) >= 16 and zlib.crc32(table.translate(_BITS_REVERSED)) == 0xFFFFFFFF:
            yield max(data.rfind(b"\x47", 0, max(match.start() - PACKET_HEADER_BYTES + 1, 0)), 0), table[:-4]


def _find_video_stream(table: bytes) -> bytes | None:
    """Return the stream type and packet id of the first video stream in a program map `table`."""
    offset = 12 + (int.from_bytes(table[10:12]) & 0xFFF)
    while offset < len(table) and table[offset] not in VIDEO_STREAM_TYPES:
        offset += 5 + (int.from_bytes(table[offset + 3 : offset + 5]) & 0xFFF)
    return table[offset : offset + 3] or None

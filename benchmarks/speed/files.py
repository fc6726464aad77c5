"""Makes the files that are timed, with ffmpeg: `python -m benchmarks.speed.files FILMS OUTPUT_DIRECTORY`."""

import shlex
import shutil
import subprocess
from pathlib import Path

import typer

BATTLE, BUNNY, BOTTLE = "tears-of-steel-battle.webm", "big-buck-bunny-30s.mp4", "bottle-detection.mp4"
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -c:a aac -movflags +faststart"
TO_720P = "scale=1280:720,setsar=1,fps=30"
COPIES = {"uploads/small-480p-30s.mp4": BUNNY, "uploads/fixed-camera-140s.mp4": "one-by-one-person-detection.mp4"}
COMMANDS = {
    # What visitors bring most. The sampling was tuned on these.
    "uploads/phone-1080p-60s.mp4": (
        f"-i {BATTLE} -t 60 -vf scale=1920:1080,setsar=1,fps=30,noise=alls=4:allf=t {H264} -b:v 10M -g 30"
    ),
    "uploads/web-720p-140s.mp4": (
        f"-i {BATTLE} -i {BUNNY} -i {BOTTLE} -an {H264} -b:v 2500k -g 150 -sc_threshold 0 -filter_complex "
        f"[0:v]{TO_720P}[a];[1:v]{TO_720P}[b];[2:v]{TO_720P}[c];[a][b][c]concat=3"
    ),
    "long-720p-60min.mp4": "-stream_loop 25 -i {out}/uploads/web-720p-140s.mp4 -c copy",
    # Nothing was tuned on these.
    "others/portrait-hevc-20s.mov": (
        f"-i {BUNNY} -t 20 -vf crop=ih*9/16:ih,scale=1080:1920,setsar=1,fps=30 -c:v libx265 -preset ultrafast "
        "-b:v 8M -x265-params keyint=30:scenecut=0:log-level=none -tag:v hvc1 -c:a aac"
    ),
    "others/4k-10s.mp4": (
        f"-ss 30 -i {BATTLE} -t 10 -vf scale=3840:2160,setsar=1 {H264} -preset superfast -b:v 35M -g 48"
    ),
    "others/vp9-720p-20s.webm": (
        f"-ss 20 -i {BATTLE} -t 20 -vf {TO_720P} -an -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 2M -g 128"
    ),
    "others/one-key-frame-720p-20s.mp4": f"-i {BUNNY} -t 20 -vf {TO_720P} {H264} -g 100000 -sc_threshold 0",
    "others/three-seconds-720p.mp4": f"-ss 12 -i {BUNNY} -t 3 -vf {TO_720P} {H264}",
}


def make_files(films: Path, output_directory: Path) -> None:
    """FILMS holds the four films that docs/performance.md names. A file that is already in OUTPUT_DIRECTORY is kept."""
    output_directory = output_directory.resolve()
    for name in (*COPIES, *COMMANDS):
        if (path := output_directory / name).exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_stem(".draft")
        if name in COPIES:
            shutil.copyfile(films / COPIES[name], temporary_path)
        else:
            arguments = shlex.split(COMMANDS[name].format(out=shlex.quote(str(output_directory))))
            subprocess.run(
                ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments, temporary_path], cwd=films, check=True
            )
        temporary_path.replace(path)


if __name__ == "__main__":
    typer.run(make_files)

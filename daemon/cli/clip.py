"""`framelore clip`: saves an archive of footage, checks it, and overwrites nothing."""

import asyncio
import hashlib
import json
import re
import shutil
import tempfile
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from tqdm import tqdm

from framelore.config.errors import FrameloreError, InputError
from framelore.daemon.core.output import Row
from framelore.daemon.http.client import Client

PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
DAMAGED = "The footage did not arrive whole, so nothing was saved. The daemon's log may say why."


async def save_clips(args: Namespace, client: Client, example: bytes | None) -> Row:
    """Returns the manifest, with the `path` at which all of it lies."""
    out: Path = args.out
    as_zip = out.suffix.lower() == ".zip"
    wanted = {"stream": args.stream, "since": args.since, "until": args.until, "lead": args.lead}
    wanted |= {"q": args.words, "exact": args.exact, "hits": args.limit}
    with _naming_the_file(out), await asyncio.to_thread(_scratch_file, out, as_zip) as file:
        chunks = client.archive({key: value for key, value in wanted.items() if value is not None}, example)
        with tqdm(desc="saving", unit="B", unit_scale=True, leave=False, disable=None) as progress:
            async with aclosing(chunks):
                async for chunk in chunks:
                    progress.update(await asyncio.to_thread(file.write, chunk))
        return await asyncio.to_thread(_keep, file, out, as_zip)


def _scratch_file(out: Path, as_zip: bool) -> IO[bytes]:
    """On the disk that it is meant for, and before any work is done."""
    if as_zip and out.exists():
        raise InputError(f"{out} is there already. Choose another name.")
    if not as_zip and (out.suffix.lower() == ".mp4" or out.is_file()):
        raise InputError(
            "--out: give a folder or a .zip file. There is a manifest too, and there may be several clips."
        )
    folder = out.parent if as_zip else out
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=folder)


def _keep(file: IO[bytes], out: Path, as_zip: bool) -> Row:
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            # They come from another machine, and become paths.
            if not all(map(PLAIN_NAME.fullmatch, [manifest["name"], *archive.namelist()])):
                raise FrameloreError(DAMAGED)
            for saved in manifest["files"]:
                with archive.open(saved["name"]) as content:
                    if hashlib.file_digest(content, "sha256").hexdigest() != saved["sha256"]:  # type: ignore[call-overload]
                        raise FrameloreError(DAMAGED)
            if not as_zip:
                with _undone_on_failure(folder := _new_folder(out / manifest["name"])):
                    archive.extractall(folder)
                return {"path": str(folder), **manifest}
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise FrameloreError(DAMAGED) from None
    file.seek(0)
    with open(out, "xb") as kept, _undone_on_failure(out):
        shutil.copyfileobj(file, kept)
        kept.flush()
    return {"path": str(out), **manifest}


def _new_folder(wanted: Path) -> Path:
    for number in count(1):
        with suppress(FileExistsError):
            (folder := wanted.with_name(wanted.name + f"_{number}" * (number > 1))).mkdir()
            break
    return folder


@contextmanager
def _undone_on_failure(made: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise


@contextmanager
def _naming_the_file(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FrameloreError(f"{out} can't be written: {error.strerror}.") from None

"""Any run of puts, retractions, erasures, batches and crashes leaves what a plain dictionary would hold."""

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from framelore.ingest.types.observations import Retraction, ScreenText
from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.store.journal import Change, Journal
from framelore.memory.store.reader import StoreReader
from framelore.memory.store.schema import from_table, to_table
from framelore.memory.store.write_buffer import WriteBuffer
from framelore.memory.types.window import Window
from tests.memory.stored import shown

ids, times, streams = st.sampled_from([f"screentext.{n}" for n in range(5)]), st.integers(0, 6), st.sampled_from("ab")
records = st.builds(
    lambda key, start, length, text, stream: replace(shown(start, start + length, text, stream), id=key),
    ids, times, times, st.text(max_size=8), streams,
)  # fmt: skip
retractions = st.builds(lambda key: Retraction(id=key, stream="a", start=0, end=0), ids)
erasures = st.builds(
    DeleteFilter, st.sampled_from([None, ScreenText]), st.sets(streams).map(tuple), times, st.integers(0, 12),
    st.booleans(), st.none() | st.lists(ids),
)  # fmt: skip
puts = st.tuples(st.lists(records | records | retractions, max_size=4), st.lists(erasures, max_size=1))
steps = st.tuples(puts, st.sampled_from(["nothing", "nothing", "flush", "crash", "torn manifest"]))


def opened(folder):
    return WriteBuffer(Journal(folder / "journal.sqlite"), folder / "tables")


@settings(max_examples=15)
@given(st.lists(steps, min_size=3, max_size=8))
def test_the_memory_is_what_was_put_whatever_happens_between(run):
    with TemporaryDirectory() as root:
        (folder := Path(root) / "first").mkdir()
        write_buffer, truth = opened(folder), {}
        for number, ((batch, erasing), then) in enumerate([*run, (([], []), "crash")]):
            write_buffer.put(batch, erasing)
            for erasure in erasing:
                truth = {key: record for key, record in truth.items() if not erasure.matches(record)}
            truth = {k: r for k, r in (truth | {r.id: r for r in batch}).items() if not isinstance(r, Retraction)}
            if then in ("flush", "torn manifest"):
                write_buffer.flush()
            if then in ("crash", "torn manifest"):
                folder = shutil.copytree(folder, Path(root) / str(number))
                write_buffer.journal.close()
                if then == "torn manifest" and (manifests := sorted(folder.rglob("*.manifest"))):
                    manifests[0].write_bytes(manifests[0].read_bytes()[:-9])
                write_buffer = opened(folder)
            found = StoreReader(write_buffer).read(ScreenText, Window())
            assert found == sorted(truth.values(), key=lambda record: (record.start, record.id))
        write_buffer.journal.close()


@settings(max_examples=20)
@given(st.lists(st.lists(records, min_size=1, max_size=3), min_size=1, max_size=5), st.floats(0, 1))
def test_a_log_that_is_cut_anywhere_holds_whole_puts_in_their_order(batches, share):
    with TemporaryDirectory() as root, closing(Journal(Path(root) / "whole")) as journal:
        log, ends = Path(root) / "whole-wal", []
        for batch in batches:
            journal.append([Change("screentext", "put", to_table(ScreenText, [record])) for record in batch], {})
            ends.append(log.stat().st_size)
        cut = round(share * ends[-1])
        shutil.copy(journal.path, Path(root) / "cut")
        (Path(root) / "cut-wal").write_bytes(log.read_bytes()[:cut])
        with closing(Journal(Path(root) / "cut")) as torn:
            found = [record for change in torn.changes() for record in from_table(ScreenText, change.rows)]
    expected = [record for batch, end in zip(batches, ends, strict=True) if end <= cut for record in batch]
    assert found == expected
    assert all(np.array_equal(one.vector, other.vector) for one, other in zip(found, expected, strict=True))

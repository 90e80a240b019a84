"""Brings the tables back to the journal's checkpoints, after a crash or a torn write.

LanceDB does not sync its files, and commits one table at a time. So a record is synced to the journal before anything
shows it, and stays there until a checkpoint has noted a synced version of its table.
"""

from pathlib import Path

import structlog

from framelore.config.errors import FrameloreError
from framelore.memory.store.journal import Journal
from framelore.memory.store.tables import Tables

log = structlog.get_logger()


def recover(journal: Journal, folder: Path) -> Tables:
    """The tables at their checkpoints. A folder that can't be brought there is left as it is."""
    tables = Tables(folder)
    mismatch = FrameloreError(f"{journal.path} does not match the tables beside it. Restore both from one backup.")
    # Tables that the journal doesn't know are dropped as torn, so a lost journal must not pass for a new one.
    if tables.files.keys() - journal.kinds():
        raise mismatch
    damaged = []
    for kind, checkpoint in journal.versions().items():
        files = tables.files.get(kind)
        if not (files and files.is_whole(checkpoint.version)):
            if checkpoint.fallback and not (files and files.is_whole(checkpoint.fallback)):
                raise mismatch
            damaged.append(kind)
    for kind in damaged:
        log.warning("a table's last version is damaged, and is written again from the journal", table=kind)
        journal.fall_back(kind)
    tables.return_to({kind: checkpoint.version for kind, checkpoint in journal.versions().items()})
    return tables

"""Writing files so that no reader, and no kill, ever finds half of one."""

import os
import uuid
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, content: str | bytes, *, replace: bool = True, durable: bool = True) -> None:
    """Without `replace`, a file that is already there stays as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            with suppress(FileExistsError):
                os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)

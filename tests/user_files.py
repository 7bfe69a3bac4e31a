"""Writing the small files that tests of the command read."""

import gzip
from pathlib import Path


def write(name, content):
    content = content.encode() if isinstance(content, str) else content
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)

"""Reading the studies and manual pages that tests/releases keeps from each release."""

import re
import tarfile

from workspace import create_repository


def extract_study(archive_path, directory):
    """Extract a stored study into `directory`, and commit it to a new git repository."""
    with tarfile.open(archive_path) as archive:
        archive.extractall(directory, filter="data")
    return create_repository(directory)


def read_code_blocks(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
    assert blocks, f"{page} has no {language} code block"
    return blocks

"""Where a report goes. Whatever would stop it is found before the work begins."""

import tempfile
from pathlib import Path

from keelwatch.errors import KeelwatchError
from keelwatch.pages.page import Page


class Output:
    def __init__(self, path: Path) -> None:
        # `--report *.csv` takes the first log for the report's name.
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise KeelwatchError(f"{path}: --report takes the name of a file that ends in .html")
        self._page = Page(Path(__file__).with_name("assets") / "report.js")
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise KeelwatchError(f"{path}: cannot be written: {error.strerror}") from None

    def write(self, title: str, data: object) -> None:
        """An older report is replaced whole or not at all."""
        with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
            (draft := Path(scratch, "report")).write_bytes(self._page.render(title, data))
            draft.replace(self._path)


def readable(path: str) -> str:
    """A file's name need not be valid Unicode, but JSON must."""
    return path.encode(errors="replace").decode()

"""One HTML file that holds all that it needs, and is allowed to load nothing else."""

import hashlib
from base64 import b64encode
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import Final

import msgspec

ASSETS: Final = Path(__file__).with_name("assets")

_PAGE: Final = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; \
script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script id="data" type="application/json">{data}</script>
<script nonce="{nonce}">{bokeh}</script>
<script nonce="{nonce}" type="importmap">{imports}</script>
<script nonce="{nonce}" type="module">import "{entry}";</script>
</html>
"""


class Page:
    """Runs the module `entry`, which may import by name any module beside it or in `assets/`."""

    def __init__(self, entry: Path) -> None:
        files = [*sorted(ASSETS.iterdir()), *sorted(entry.parent.iterdir())]
        modules = {
            file.name: f"data:text/javascript;base64,{b64encode(_named(file)).decode()}"
            for file in files
            if file.suffix == ".js"
        }
        # Found through its metadata, because to import Bokeh's Python takes most of a second.
        bokeh = distribution("bokeh").locate_file("bokeh/server/static/js")
        scripts = (bokeh / name for name in ("bokeh.min.js", "bokeh-api.min.js"))
        self._parts = {
            "icon": b64encode((ASSETS / "icon.svg").read_bytes()).decode(),
            "style": "".join(file.read_text("utf-8") for file in files if file.suffix == ".css"),
            "bokeh": "\n".join(script.read_text("utf-8") for script in scripts),
            "imports": _json({"imports": modules}),
            "entry": entry.name,
        }

    def render(self, title: str, data: object = None) -> bytes:
        content = _json(data)
        # No text in the data can know the data's own hash.
        nonce = hashlib.sha256(content.encode()).hexdigest()[:32]
        page = _PAGE.format(title=escape(title), data=content, nonce=nonce, **self._parts)
        return page.encode(errors="replace")


def _named(module: Path) -> bytes:
    return module.read_bytes() + f"//# sourceURL={module.name}".encode()


def _json(value: object) -> str:
    """With no `<`, nothing in it can end the element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")

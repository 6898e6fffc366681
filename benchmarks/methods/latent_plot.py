"""Draws latent spaces side by side, as the picture that docs/methods.md shows."""

from pathlib import Path

import numpy as np

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "images" / "latent-space.svg"
SIDE, MARGIN = 340, 24
MARKS = {
    "normal": ("#555555", "\N{BLACK CIRCLE}"),
    "ball": ("#0072b2", "\N{BLACK SQUARE}"),
    "inner": ("#d55e00", "\N{BLACK UP-POINTING TRIANGLE}"),
    "outer": ("#009e73", "\N{BLACK DIAMOND}"),
}


def plot(panels: dict[str, list[tuple[str, float, float]]]) -> None:
    """A point's label, such as `inner 0.007`, gives its mark and the mark's size."""
    drawn = []
    for left, (title, points) in zip(range(0, 9 * SIDE, SIDE), panels.items(), strict=False):
        places = np.array([point[1:] for point in points])
        places = MARGIN + (places - places.min(0)) / np.ptp(places, axis=0) * (SIDE - 2 * MARGIN)
        drawn.append(_text(left + SIDE / 2, 20, title, 15))
        for (label, *_), (x, y) in zip(points, places, strict=True):
            part, _, size = label.partition(" ")
            colour, mark = MARKS[part]
            drawn.append(
                _text(left + x, 20 + y, mark, 4 + 600 * float(size or 0.007), colour + "80")
            )
    width, height = SIDE * len(panels), SIDE + 50
    for place, (part, (colour, mark)) in enumerate(MARKS.items(), 1):
        drawn.append(_text(90 * place, height - 14, f"{mark} {part}", 13, colour))
    drawn.append(_text(width - 150, height - 14, "A larger mark is a larger fault", 13))
    PICTURE.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" text-anchor="middle">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(drawn)}</svg>\n',
        "utf-8",
    )


def _text(x: float, y: float, text: str, size: float, colour: str = "black") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size:.0f}" fill="{colour}">{text}</text>'

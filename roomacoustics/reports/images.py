"""What all figures share."""

import io
import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from roomacoustics.files import write_bytes

COLOUR = "#1f5fa8"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # In a file's name; it is drawn as a box.
        figure.savefig(image, format=kind)
    return image.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, image_bytes(figure, path.suffix[1:].lower()))


def literal(text: str) -> str:
    """A user's text, kept from being typeset as mathematics."""
    return text.encode(errors="backslashreplace").decode().replace("$", r"\$")


def label_log_axes(axes: Axes) -> None:
    label_log_axis(axes.xaxis)
    label_log_axis(axes.yaxis)


def label_log_axis(axis: Axis) -> None:
    """Plain numbers in place of powers of ten."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high / low > 200 else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())

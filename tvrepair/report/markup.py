"""How the templates write text, figures and pictures."""

import base64
import io
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tvrepair.analysis.comparison import SMALL_GROUP
from tvrepair.display import as_html, percent, printable, quantity, rounded_up
from tvrepair.estimators.repair import TVRepair
from tvrepair.plot.figures import PALETTE

_FIGURE = re.compile(
    r"((at most|about) )*[<>+-]?\d[\d.,e+-]*%?( (to|→) [<>+-]?\d[\d.,e+-]*%?)?( points)?"
)
_NAMES = "|".join({*TVRepair().get_params(), "row_ids", "min_share", "selection_rate"})
_SETTING = re.compile(rf"(?P<start>^|\. )?(?P<article>\b(a|the) )?(?P<name>`({_NAMES})`)")


def points(gap: float) -> str:
    """A share in percentage points, with the digits that the text gives it as a fraction."""
    return f"{100 * round(float(gap), 3) + 0:.1f}"


def at_most(bound: float) -> str:
    """A bound in percentage points. It is rounded up, so that it stays true as it is shown."""
    return points(float(rounded_up(bound)))


def sentence(text: str) -> Markup:
    """One of a result's sentences, for a reader who does not know the names of the settings."""

    def named(found: re.Match[str]) -> str:
        article = found["article"] or ("the " if found["start"] is None else "The ")
        return f"{found['start'] or ''}{article}{found['name']} setting"

    return Markup(as_html(_SETTING.sub(named, text)))


def picture(figure: Any) -> str:
    """A matplotlib figure, as the address of an image that holds its own content."""
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(drawn := io.BytesIO(), format="svg", metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def _or_blank(show: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: "" if value is None else show(value) if value == value else "undefined"


def _finalize(value: object) -> object:
    # Control characters and stray surrogates in a user's text would hide or reorder the rest.
    if isinstance(value, str) and not hasattr(value, "__html__") and not value.isprintable():
        return printable(value)
    return value


@cache
def environment() -> Environment:
    found = Environment(
        loader=PackageLoader("tvrepair.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    found.filters |= {
        "sentence": sentence,
        "picture": picture,
        "quantity": quantity,
        "points": _or_blank(points),
        "at_most": _or_blank(at_most),
        "percent": _or_blank(percent),
        "number": _or_blank("{:,.0f}".format),
        "decimals": _or_blank("{:.3f}".format),
        "level": lambda share: f"{100 * share:g}%",
    }
    found.tests["figure"] = lambda text: bool(_FIGURE.fullmatch(str(text)))
    found.globals |= {"palette": PALETTE, "small_group": SMALL_GROUP, "zip": zip}
    found.globals["in_points"] = lambda gap: f"{points(gap)} points"
    return found

"""The parts of a report page: one HTML file that needs no network. Text is escaped unless it is `Html`."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib import resources

from PIL import Image

from adaptreg import __version__

_MARKS = {"pass": "✓ Pass", "review": "! Review", "fail": "✕ Fail", None: "Not measured"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_NOTICE = "Research software, not a medical device. A qualified person must check every result before it is used."


class Html(str):
    """Markup that is safe as it stands."""


def join(children: Iterable[object]) -> Html:
    return Html("".join(c if isinstance(c, Html) else html.escape(str(c)) for c in children if c is not None))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for `class`. Children that are None are left out."""
    written = "".join(f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>" + ("" if name == "img" else f"{join(children)}</{name}>"))


def number(value: float | None, form: str = ".1f") -> Html:
    """A figure for a table, set flush right; a dash for None."""
    return tag("span", "\N{EN DASH}" if value is None else format(value, form), class_="number")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], class_: str = "") -> Html:
    """A column of `number`s gets its heading set flush right too. An empty header is left out."""
    body = list(rows)
    flush = {i for row in body for i, cell in enumerate(row) if isinstance(cell, Html) and _is_number(cell)}

    def line(cell_name: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(cell_name, c, class_="right" if i in flush else "") for i, c in enumerate(cells)))

    head = tag("thead", line("th", header)) if header else None
    return tag("table", head, tag("tbody", *(line("td", row) for row in body)), class_=class_)


def _is_number(cell: Html) -> bool:
    return cell.startswith('<span class="number">')


def bullets(lines: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", line) for line in lines))


def badge(verdict: str | None) -> Html:
    """A word and a mark as well as a colour, so that it survives a black and white printer."""
    return tag("span", _MARKS[verdict], class_=f"badge {verdict or 'unmeasured'}")


def banner(verdict: str, headline: str, lines: Iterable[object] = ()) -> Html:
    text = tag("div", tag("strong", headline), bullets(lines))
    return tag("div", tag("div", _MARKS[verdict], class_="word"), text, class_=f"banner {verdict}")


def section(title: str, *children: object) -> Html:
    return tag("section", tag("h2", title), *children)


def picture(image: Image.Image, caption: object = "") -> Html:
    encoded = io.BytesIO()
    image.convert("RGB").save(encoded, "JPEG", quality=88, subsampling=0)
    source = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption) if caption else None)


def signature(
    choices: Sequence[str] = ("Accepted", "Accepted with the comments below", "Rejected"), title: str = "Sign-off"
) -> Html:
    return tag(
        "section",
        tag("h2", title),
        tag("div", *(tag("p", choice) for choice in choices), class_="choices"),
        tag("div", "Comments", class_="comments"),
        tag("div", *(tag("div", label) for label in ("Name and role", "Signature", "Date")), class_="lines"),
        class_="sign",
    )


def page(title: str, *children: object, subtitle: str = "", footer: str = "") -> str:
    """The whole file. The footer is printed on every sheet, beside the page number."""
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    escaped = "".join(f"\\{ord(letter):06x}" for letter in footer or title)
    style += f'@page {{ @bottom-left {{ content: "{escaped}"; }} }}'
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    )
    product = f"AdaptiveRegistration {__version__}"
    header = tag("header", tag("div", tag("h1", title), tag("p", subtitle)), tag("p", product))
    body = tag("body", header, *children, tag("footer", _NOTICE))
    whole = tag("html", tag("head", head, tag("title", title), tag("style", Html(style))), body, lang="en")
    return f"<!DOCTYPE html>\n{whole}\n"

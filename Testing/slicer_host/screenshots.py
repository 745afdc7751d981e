"""Makes Resources/Screenshots from the synthetic patient: run `python -m slicer_host.screenshots` in Testing/."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageQt

from slicer_host.application import CHECKOUT, Application
from slicer_host.rendering import SliceView
from slicer_host.screen import Screen

FOLDER = CHECKOUT / "Resources/Screenshots"
_SOURCE = "Synthetic patient, rendered in the test host and not in desktop Slicer."
_HEIGHT = 790
_ZOOM = 1.35
_VIEWS = {
    "before": "Before",
    "after": "After",
    "checkerboard": "Checkerboard",
    "grid": "Deformation grid",
    "jacobian": "Jacobian",
}


def labelled(pixels, text):
    picture = Image.fromarray(pixels)
    ImageDraw.Draw(picture).text((8, 6), text, "white", ImageFont.load_default(15), stroke_width=2, stroke_fill="black")
    return np.asarray(picture)


def panel(screen):
    screen.window.resize(470, _HEIGHT)
    screen.app.run_events()
    return np.asarray(ImageQt.fromqpixmap(screen.window.grab()).convert("RGB"))[:_HEIGHT]


def save(name, *columns):
    pixels = np.hstack(columns)
    footer = labelled(np.full((30, pixels.shape[1], 3), 50, np.uint8), _SOURCE)
    Image.fromarray(np.vstack([pixels, footer])).save(FOLDER / f"{name}.png", optimize=True)


def main():
    app = Application()
    screen = Screen(app)
    views = {name: SliceView(app.core, name, (400, _HEIGHT // 2)) for name in app.core.slices}
    app.samples["Synthetic neck"][0](None)
    screen.wait()
    screen.unfold("rules")
    screen.click_row("rulesTable", "Bone_Mandible")
    screen.pick("actionBox", "Carry rigidly")
    save("start", panel(screen))
    screen.click("rulesSection")
    screen.click("registerButton")
    screen.click_row("structuresTable", "GTV")
    for logic in app.core.slices.values():
        width, height, depth = logic.GetSliceNode().GetFieldOfView()
        logic.GetSliceNode().SetFieldOfView(width / _ZOOM, height / _ZOOM, depth)
    axial = {}
    for view, title in _VIEWS.items():
        screen.click(f"{view}Button")
        axial[view] = labelled(views["Red"].picture(), title)
    screen.click("fadeButton")
    axial["fade"] = labelled(views["Red"].picture(), "Fade")
    screen.click("afterButton")
    coronal, sagittal = (labelled(views[name].picture(), "After") for name in ("Green", "Yellow"))
    save("review", panel(screen), np.vstack([axial["after"], coronal]), np.vstack([axial["before"], sagittal]))
    pairs = (("before", "checkerboard"), ("after", "grid"), ("fade", "jacobian"))
    save("views", *(np.vstack([axial[top], axial[bottom]]) for top, bottom in pairs))


if __name__ == "__main__":
    main()

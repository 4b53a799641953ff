"""Draws the README's picture from the average head: python docs/images/make.py"""

from pathlib import Path

from PIL import Image

import mastiseg
from mastiseg.core.files import AVERAGE_HEAD
from mastiseg.pipeline.step4_measure.shape import shapes_of
from mastiseg.pipeline.step5_report.pages import case_pictures

HEIGHT = 380

result = mastiseg.segment(AVERAGE_HEAD)
slices, views = case_pictures(result, shapes_of(result.labels))
panels = [picture.image for picture in (slices[1], slices[4], views[1])]
panels = [panel.resize((panel.width * HEIGHT // panel.height, HEIGHT), Image.Resampling.LANCZOS) for panel in panels]
strip = Image.new("RGB", (sum(panel.width + 8 for panel in panels), HEIGHT), "white")
for number, panel in enumerate(panels):
    strip.paste(panel, (sum(each.width + 8 for each in panels[:number]), 0))
strip.save(Path(__file__).with_name("average_head.png"), optimize=True)

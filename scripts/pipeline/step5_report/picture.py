"""A picture for a page, with the marks of its two sides."""

import base64
import io
from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True, eq=False)
class Picture:
    image: Image.Image
    caption: str
    left_mark: str = "R"
    right_mark: str = "L"

    def jpeg(self) -> bytes:
        stream = io.BytesIO()
        self.image.save(stream, "JPEG", quality=88, subsampling=0)
        return stream.getvalue()

    @property
    def url(self) -> str:
        return "data:image/jpeg;base64," + base64.b64encode(self.jpeg()).decode()

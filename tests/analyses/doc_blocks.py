import re

from helpers import ROOT


def block(page, language, number=0):
    """The text of a code block in the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[number]

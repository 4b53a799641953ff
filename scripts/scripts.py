"""Lets the installed wheel's configs run under ``monai.bundle run``.

They name their classes as ``scripts.``, and MONAI looks for that beside ``configs``, which in a wheel is this folder.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent)]

"""Doing a job through each of the four interfaces."""

import json
import re
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import mastiseg
from inputs import Bench
from mastiseg.core.files import BUNDLE_NAME
from timing import Cost, command, seconds

_BOUNDARY = "mastiseg-benchmark-boundary"


def in_python(bench: Bench, path: Path, segmenter: mastiseg.Segmenter, **options: object) -> float:
    """The seconds from a file to its results on disk, in this process."""

    def run() -> None:
        settings = mastiseg.Options(**options)
        [outcome] = mastiseg.segment_all(path, bench.empty("out"), options=settings, segmenter=segmenter)
        assert outcome.status != "refused", outcome

    return seconds(run, repeats=3)


def by_command(bench: Bench, *words: object, repeats: int = 3, **environment: str) -> Cost:
    """The median of several runs of ``mastiseg WORDS``, each into an empty folder."""
    costs = (command("mastiseg", *words, "--output", bench.empty("out"), **environment) for _ in range(repeats))
    return sorted(costs)[repeats // 2]


def by_bundle(bench: Bench, config: str, dataset: Path, *words: object) -> Cost:
    where = ("--config_file", f"configs/{config}.json", "--dataset_dir", dataset, "--output_dir", bench.empty("out"))
    return command("monai.bundle", "run", "run", *where, *words)


@dataclass(frozen=True)
class LabelServer:
    url: str
    pid: int

    def stored(self, name: str) -> Cost:
        """A request for a scan in the store."""
        return self._cost(f"/infer/{BUNDLE_NAME}?image={name}", _form({"result_extension": ".nrrd"}))

    def uploaded(self, path: Path) -> Cost:
        return self._cost(f"/infer/{BUNDLE_NAME}", _form({"result_extension": ".nrrd"}, file=path))

    def train(self, name: str, label: Path, steps: int) -> float:
        """The seconds to fine-tune on one submitted label."""
        self.send(f"/datastore/label?image={name}&tag=final", _form({}, label=label), method="PUT")
        start, settings = time.perf_counter(), json.dumps({"max_epochs": 1, "epoch_length": steps})
        self.send(f"/train/{BUNDLE_NAME}", settings.encode(), kind="application/json")
        while (status := json.loads(self.send("/train/"))["status"]) != "DONE":
            assert status != "ERROR"
            time.sleep(0.5)
        return time.perf_counter() - start

    def send(self, path: str, body: bytes | None = None, *, method: str | None = None, kind: str = "") -> bytes:
        headers = {"Content-Type": kind or f"multipart/form-data; boundary={_BOUNDARY}"}
        with urllib.request.urlopen(urllib.request.Request(self.url + path, body, headers, method=method)) as response:
            return response.read()

    def _cost(self, path: str, body: bytes) -> Cost:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # Starts the count of its peak memory anew.
        elapsed = seconds(lambda: self.send(path, body), repeats=3)
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]
        return Cost(elapsed, int(peak_kb) * 1024 / 1e9)


@contextmanager
def label_server(bench: Bench, scans: dict[str, Path]) -> Iterator[LabelServer | None]:
    """A real MONAI Label server with these files in its store, by name; None if its environment was not given."""
    if not bench.label_python:
        yield None
        return
    studies = bench.empty("studies")
    for name, path in scans.items():
        (studies / (name + "".join(path.suffixes))).hardlink_to(path)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    line = [bench.label_python, "-m", "mastiseg", "label", studies, "--app", bench.empty("app"), "--port", str(port)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    server = LabelServer(f"http://127.0.0.1:{port}", process.pid)
    try:
        while process.poll() is None:
            with suppress(urllib.error.URLError):
                server.send("/info/")
                break
            time.sleep(0.5)
        yield server
    finally:
        process.kill()


def _form(params: dict, **files: Path) -> bytes:
    fields = {'name="params"': json.dumps(params).encode()}
    fields |= {f'name="{name}"; filename="{path.name}"': path.read_bytes() for name, path in files.items()}
    heads = (f"--{_BOUNDARY}\r\nContent-Disposition: form-data; {field}\r\n\r\n".encode() for field in fields)
    parts = (part for head, value in zip(heads, fields.values(), strict=True) for part in (head, value, b"\r\n"))
    return b"".join([*parts, f"--{_BOUNDARY}--\r\n".encode()])

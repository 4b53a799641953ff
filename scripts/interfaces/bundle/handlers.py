"""The handlers of a CaseEvaluator. Unlike MONAI's own, they work in millimetres and count a missed muscle."""

from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from ignite.metrics import Metric

from ...analyses.evaluate.metric_tables import metric_rows, summary_rows, write_metrics
from ...analyses.evaluate.metrics import Metrics
from ...core import distributed
from ...core.errors import InputError


class _Collector:
    """Keeps each case's metrics."""

    def reset(self) -> None:
        self.cases: list[tuple[str, list[Metrics]]] = []

    def update(self, output: Any) -> None:
        self.cases += [(each["case"], each["metrics"]) for each in output]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each case and muscle, from all processes."""
        if rows := metric_rows(dict(distributed.gather(self.cases))):
            return rows
        raise InputError("the labels outline none of the muscles")


class _MeanOverMuscles(_Collector, Metric):
    measure: str

    def compute(self) -> float:
        return summary_rows(self.rows())[-1][self.measure]


class MeanDiceHandler(_MeanOverMuscles):
    """The mean Dice over cases and muscles. A miss has 0."""

    measure = "dice"


class HD95Handler(_MeanOverMuscles):
    """The mean HD95 in mm, each the larger of the two directed values. A miss makes it infinite."""

    measure = "hd95_mm"


class SurfaceDistanceHandler(_MeanOverMuscles):
    """The mean symmetric average surface distance in mm. A miss makes it infinite."""

    measure = "average_surface_distance_mm"


class MetricTablesHandler(_Collector):
    """Writes metrics.csv, summary.csv and, with the value of each of the evaluator's metrics, overall.csv."""

    def __init__(self, *, output_dir: str) -> None:
        self.output_dir = Path(str(output_dir))

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self.reset)
        engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: self.update(engine.state.output))
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _save(self, engine: Engine) -> None:
        rows = self.rows()
        if distributed.rank() == 0:
            overall = [
                {"metric": name, "value": value.tolist() if hasattr(value, "tolist") else value}
                for name, value in engine.state.metrics.items()
            ]
            write_metrics(self.output_dir, rows, overall=overall)

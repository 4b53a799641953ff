"""What happens at set points of a run."""

from ignite.engine import Engine, Events
from monai.handlers import ValidationHandler
from torch import nn

from ...networks.layers import Unit


class ValidateFromStartToEnd(ValidationHandler):
    """Validates before the first step, every ``interval`` epochs, and after the last epoch."""

    def attach(self, engine: Engine) -> None:
        def is_due(engine: Engine, epoch: int) -> bool:
            return epoch % self.interval == 0 or epoch == engine.state.max_epochs

        engine.add_event_handler(Events.STARTED, self)
        engine.add_event_handler(Events.EPOCH_COMPLETED(event_filter=is_due), self)


class FreezeNormalisation:
    """After a share of the run, our networks normalise with their running statistics, as inference will.

    The statistics of a few patches differ from those of a whole head; this lets the weights adapt.
    """

    def __init__(self, *, network: nn.Module, after: float) -> None:
        self.units = [module for module in network.modules() if isinstance(module, Unit)]
        self.after = after

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._freeze)

    def _freeze(self, engine: Engine) -> None:
        for unit in self.units:
            unit.frozen = engine.state.epoch - 1 >= self.after * (engine.state.max_epochs or 0)

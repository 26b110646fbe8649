"""The exporter: it reads the store on its own schedule, and answers Prometheus from memory."""

from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.monitoring.metrics import live_metrics, store_metrics
from pipeline.monitoring.watch import Contents, StoreWatch
from pipeline.schema.settings import Location
from pipeline.store.activity import STAGES, Activity, Command, read_activity
from pipeline.store.store import Store


class Exporter(Collector):
    def __init__(self, location: Location) -> None:
        self._location = location
        self._watch: StoreWatch | None = None
        self._activities: dict[Command, Activity] | None = None
        self._contents: Contents | None = None
        self._faults: dict[str, str] = {}

    def read_activities(self) -> None:
        store = self._opened().store
        self._activities = {command: read_activity(store, command) for command in STAGES}

    def read_contents(self) -> None:
        self._contents = self._opened().read()

    def attempt(self, read: Callable[[], None]) -> None:
        """After a fault the old figures stay. The store may also be yet to be made."""
        try:
            read()
            self._faults.pop(read.__name__, None)
        except Exception as error:
            fault = str(error) if isinstance(error, ActionmineError) else repr(error)
            if fault not in list(self._faults.values()):
                say(fault)
            self._faults[read.__name__] = fault

    def collect(self) -> Iterator[Metric]:
        is_up = self._contents is not None and not self._faults
        yield GaugeMetricFamily("actionmine_store_up", "Whether the last reading worked.", is_up)
        if self._activities:
            yield from live_metrics(self._activities)
            if self._contents:
                yield from store_metrics(self._contents, self._activities)

    def _opened(self) -> StoreWatch:
        self._watch = self._watch or StoreWatch(Store.open(self._location))
        return self._watch

import pytest

from schedref.engine import Demand, DemandScheduler, Gang, Machine, NodeType, Reconciler, Worker

CPU, GPU = {"CPU": 1}, {"GPU": 1}
SCHEDULER = DemandScheduler([NodeType("cpu", CPU), NodeType("gpu", GPU)], idle_timeout_s=60)

BUSY = Worker("one", "cpu", CPU, {})


class Cloud:
    def __init__(self):
        self.now, self.listing, self.broken = 0.0, [], set()
        self.scaled, self.drained = [], []

    def _fail_if(self, what):
        if what in self.broken:
            raise ConnectionError(what)

    def machines(self):
        self._fail_if("listing")
        return self.listing

    def scale(self, node_type, replicas, delete):
        self._fail_if(node_type)
        self.scaled.append((node_type, replicas, tuple(delete)))

    def drain(self, machine, *, force):
        self._fail_if(machine)
        self.drained.append(machine)
        return True


@pytest.fixture
def cloud():
    return Cloud()


@pytest.fixture
def reconciler(cloud):
    built = Reconciler(cloud, SCHEDULER, clock=lambda: cloud.now)
    built.reconcile([])
    assert cloud.scaled == [("cpu", 0, ()), ("gpu", 0, ())]
    cloud.scaled.clear()
    return built


def statuses(report):
    return [transition.new for transition in report.transitions]


def idle(name):
    return Worker(name, "cpu", CPU, idle_s=61)


def test_a_round_with_no_news_calls_nothing(cloud, reconciler):
    for _ in range(3):
        report = reconciler.reconcile([], [Demand(CPU, 25)])
    assert (cloud.scaled, report.plan.launch) == ([("cpu", 10, ())], {"cpu": 15})


def test_a_type_that_cannot_be_scaled_does_not_starve_another(cloud, reconciler):
    cloud.broken = {"cpu"}
    for cloud.now in (5, 10):
        report = reconciler.reconcile([], [Demand(CPU, 10), Demand(GPU)])
    assert cloud.scaled == [("gpu", 1, ())]
    assert [str(error) for error in report.errors] == ["cpu"]


def test_a_drain_that_raises_counts_as_refused(cloud, reconciler):
    cloud.broken = {"one"}
    report = reconciler.reconcile([idle("one"), idle("two")], [Demand(GPU)])
    assert (cloud.drained, len(report.errors)) == (["two"], 1)
    assert ("gpu", 1, ()) in cloud.scaled
    cloud.broken.clear()
    reconciler.reconcile([idle("one")], draining=["two"])
    assert cloud.drained == ["two", "one"]


@pytest.fixture
def running(cloud, reconciler):
    cloud.listing = [Machine("one", "cpu")]
    reconciler.reconcile([BUSY])
    cloud.scaled.clear()
    return reconciler


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize("draining", [[], ["one"]])
def test_a_missing_node_is_not_deleted_for_five_minutes(cloud, running, is_listed, draining):
    running.reconcile([BUSY], draining=draining)
    cloud.listing *= is_listed
    for cloud.now in (1000, 1300):
        running.reconcile([])
    assert not any(delete for _, _, delete in cloud.scaled)
    assert draining or not cloud.scaled
    cloud.now = 1301
    running.reconcile([])
    assert cloud.scaled[-1][:2] == ("cpu", 0)
    assert not is_listed or cloud.scaled[-1][2] == ("one",)


def test_a_node_that_returns_gets_a_new_grace_period(cloud, running):
    for cloud.now, workers in ((0, []), (200, [BUSY]), (400, []), (600, [])):
        assert statuses(running.reconcile(workers)) == []


def test_a_dead_node_is_deleted_at_once(cloud, running):
    assert statuses(running.reconcile([], dead=["one"])) == ["RAY_STOPPED", "TERMINATING"]
    assert cloud.scaled == [("cpu", 0, ("one",))]


def test_work_does_not_wait_for_a_missing_node(cloud, running):
    running.reconcile([], [Demand(CPU)])
    assert cloud.scaled == [("cpu", 2, ())]


def test_a_machine_that_the_cloud_replaces_is_not_replaced_twice(cloud, running):
    for cloud.listing in ([], [Machine("two", "cpu")]):
        report = running.reconcile([], [Demand(CPU)])
    assert (statuses(report), cloud.scaled) == (["TERMINATED", "ALLOCATED"], [])


@pytest.mark.parametrize(("failures", "is_told"), [(0, True), (3, True), (4, False)])
def test_the_open_requests_of_a_removed_type_are_withdrawn(cloud, running, failures, is_told):
    running.reconcile([BUSY], [Demand(CPU, 5)])
    running.configure(DemandScheduler([]))
    for number in range(6):
        cloud.broken = {"cpu"} if number < failures else set()
        running.reconcile([BUSY])
    assert cloud.scaled == [("cpu", 6, ())] + [("cpu", 1, ())] * is_told


def test_a_type_that_returns_keeps_its_requests(cloud, running):
    running.reconcile([BUSY], [Demand(CPU, 5)])
    running.configure(DemandScheduler([]))
    running.configure(SCHEDULER)
    running.reconcile([BUSY], [Demand(CPU, 5)])
    assert {replicas for name, replicas, _ in cloud.scaled if name == "cpu"} == {6}


@pytest.fixture
def pairs(cloud):
    cloud.listing = [Machine(name, "cpu", replica=name[0]) for name in ("a1", "b1", "a2", "b2")]
    return Reconciler(cloud, DemandScheduler([NodeType("cpu", CPU, hosts=2)], idle_timeout_s=60))


@pytest.mark.parametrize(("busy", "drained"), [(["a1", "b2"], []), (["a2"], ["b1", "b2"])])
def test_a_replica_is_stopped_only_when_all_its_hosts_are_idle(cloud, pairs, busy, drained):
    names = [machine.name for machine in cloud.listing]
    pairs.reconcile([Worker(one, "cpu", CPU, {}) if one in busy else idle(one) for one in names])
    assert cloud.drained == drained


def test_a_replica_with_a_dead_host_is_deleted_whole(cloud, pairs):
    pairs.reconcile([Worker(name, "cpu", CPU, {}) for name in ("a1", "a2", "b2")], dead=["b1"])
    assert cloud.scaled == [("cpu", 1, ("b1", "b2"))]


def test_the_last_listing_stands_while_listing_fails(cloud, reconciler):
    cloud.listing = [Machine("booting", "cpu")]
    reconciler.reconcile([])
    cloud.broken = {"listing"}
    report = reconciler.reconcile([], [Demand(CPU, 2)])
    assert (statuses(report), len(report.errors)) == (["QUEUED", "REQUESTED"], 1)


def test_a_bad_listing_entry_is_reported_and_skipped(cloud, reconciler):
    cloud.listing = [None, Machine("good", "cpu"), Machine("good", "cpu"), Machine("x", "other")]
    report = reconciler.reconcile([])
    assert statuses(report) == ["ALLOCATED"]
    assert [str(error) for error in report.errors] == ["the listing holds None, not a Machine"]


def test_a_request_is_made_four_times_and_then_replaced(cloud, reconciler):
    for cloud.now in range(0, 5 * 601, 601):
        report = reconciler.reconcile([], [Demand(CPU)])
    assert cloud.scaled == [("cpu", 1, ())] * 5
    assert statuses(report) == ["ALLOCATION_FAILED", "QUEUED", "REQUESTED"]


def test_a_drain_without_effect_is_asked_for_again(cloud, reconciler):
    for cloud.now, drains in ((0, 1), (300, 1), (301, 2)):
        reconciler.reconcile([idle("one")])
        assert len(cloud.drained) == drains


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"workers": [idle("one"), idle("one")]}, "two workers have the id 'one'"),
        ({"workers": [Worker("one", "cpu")]}, "must be a running one"),
        ({"workers": [idle(7)]}, "must be its machine's name"),
        ({"tasks": [CPU]}, "tasks must hold Demand values"),
        ({"gangs": [Demand(CPU)]}, "gangs must hold Gang values"),
        ({"held": None}, "held must be a list"),
        ({"dead": "one"}, "not the one string"),
        ({"draining": [1]}, "draining must hold str values"),
    ],
)
def test_bad_input_changes_nothing(cloud, reconciler, arguments, message):
    cloud.listing = [Machine("new", "cpu")]
    with pytest.raises((TypeError, ValueError), match=message):
        reconciler.reconcile(**{"workers": [], **arguments})
    assert cloud.scaled == []
    assert statuses(reconciler.reconcile([])) == ["ALLOCATED"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"provider": object()},
        {"scheduler": [NodeType("cpu", CPU)]},
        {"upscaling_speed": -1},
        {"concurrent_launches": 0},
        {"request_timeout_s": float("nan")},
        {"boot_timeout_s": "1"},
        {"stop_timeout_s": None},
        {"missing_timeout_s": -1},
    ],
)
def test_bad_settings_are_refused_by_name(cloud, arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        Reconciler(**{"provider": cloud, "scheduler": SCHEDULER, **arguments})


def test_an_interrupted_call_is_raised_and_leaves_no_request_untold(cloud, reconciler):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    demand = [Demand(CPU), Demand(GPU)]
    cloud.scale = interrupt
    with pytest.raises(KeyboardInterrupt):
        reconciler.reconcile([], demand)
    del cloud.scale
    assert statuses(reconciler.reconcile([], demand)) == ["QUEUED"] * 2 + ["REQUESTED"] * 2
    assert cloud.scaled == [("cpu", 1, ()), ("gpu", 1, ())]


def test_the_values_have_their_documented_defaults():
    options = {"labels": {}, "hosts": 1, "idle_timeout_s": None, "priority": 0}
    assert NodeType("cpu", CPU) == NodeType("cpu", CPU, 0, None, **options)
    assert Worker("one", "cpu", CPU) == Worker("one", "cpu", CPU, CPU, labels={}, idle_s=0)
    assert Gang([Demand(CPU)]) == Gang([Demand(CPU, 1, ())], "PACK")
    assert Machine("one", "cpu") == Machine("one", "cpu", False, replica=None)


def test_a_cold_start_launches_a_thousand_at_the_default_speed(cloud):
    Reconciler(cloud, SCHEDULER, concurrent_launches=2000).reconcile([], [Demand(CPU, 1500)])
    assert ("cpu", 1000, ()) in cloud.scaled

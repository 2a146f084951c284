"""One-line changes to Ray 2.61: bugs for `--baseline` to catch, and choices for it to let pass."""

from attrs import frozen

from schedref.conformance.edits import Edit

QUEUE = "ray.serve.experimental.capacity_queue", "CapacityQueue."
TOKENS = "ray.serve.experimental.capacity_queue_router", "CapacityQueueRouter."
ROUTER = "ray.serve._private.request_router.request_router", "RequestRouter."
FIFO = ROUTER[0], "FIFOMixin."
PAIRS = "ray.serve._private.request_router.pow_2_router", "PowerOfTwoChoicesRequestRouter."
DATA = "ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator", ""
ACTOR = DATA[0], "_AutoscalingCoordinatorActor."
POLICY = "ray.serve.autoscaling_policy", ""
SCHEDULER = "ray.autoscaler.v2.scheduler", "ResourceDemandScheduler."
COMPONENTS = {
    **dict.fromkeys((QUEUE, TOKENS), "capacity"),
    **dict.fromkeys((ROUTER, FIFO, PAIRS), "probe"),
    **dict.fromkeys((DATA, ACTOR), "coordinator"),
    POLICY: "delay",
    SCHEDULER: "reconciler",
}


@frozen
class Change:
    name: str
    component: str
    edit: Edit


def _change(
    name: str,
    place: tuple[str, str],
    function: str,
    statement: str,
    code: str = "",
    condition: str = "",
    swap: tuple[str, ...] = (),
) -> Change:
    """With nothing to put in its place, the statement is deleted."""
    code = code or ("" if condition or swap else "pass")
    edit = Edit(place[0], place[1] + function, statement, code, condition, swap)
    return Change(name, COMPONENTS[place], edit)


# fmt: off
BUGS = (
    _change("token-never-returned", TOKENS, "on_request_completed", "call _safe_release"),
    _change("release-frees-nothing", QUEUE, "release", "call _decrement_in_flight"),
    _change("release-wakes-nobody", QUEUE, "release", "call _fulfill_waiters"),
    _change("release-keeps-grant-time", QUEUE, "release", "call popleft"),
    _change("new-replica-wakes-nobody", QUEUE, "register_replica", "call _fulfill_waiters"),
    _change("reaper-wakes-nobody", QUEUE, "_reap_expired_tokens", "call _fulfill_waiters"),
    _change("reaper-too-early", QUEUE, "_reap_expired_tokens", "while timestamps",
            swap=("self._token_ttl_s", "interval")),
    _change("full-replica-granted", QUEUE, "_get_least_loaded_replica", "if available",
            swap=(">", ">=")),
    _change("grant-not-counted", QUEUE, "_fulfill_waiters", "assign in_flight"),
    _change("grant-time-not-kept", QUEUE, "acquire", "call _record_acquire_timestamp #1"),
    _change("cancel-not-passed-on", TOKENS, "_choose_replica_for_request", "call ray cancel"),
    _change("unknown-replica-keeps-token", TOKENS, "_choose_replica_for_request",
            "call _safe_release #1"),
    _change("never-falls-back", TOKENS, "_choose_replica_for_request", "if _max_fault_retries",
            condition="False"),
    _change("newest-waiter-first", QUEUE, "_fulfill_waiters", "assign popleft",
            swap=("popleft", "pop")),
    _change("timeout-doubled", QUEUE, "acquire", "assign timeout timeout_s",
            code="OLD; timeout *= 2"),
    _change("departed-replica-kept", QUEUE, "_update_deployment_targets",
            "call unregister_replica"),
    _change("exact-fit-refused", DATA, "_bundle_can_fit_on_node", "return", swap=("<", "<=")),
    _change("only-one-node-tried", DATA, "_compute_reservations", "for offset",
            swap=("len(node_items)", "1")),
    _change("leftover-split-once-too-often", ACTOR, "_refresh_resource_reservations",
            "assign share", swap=("len(type_eligible)", "(len(type_eligible) + 1)")),
    _change("written-before-refusal", ACTOR, "request_resources", "raise ValueError #4",
            code="old_req.requested_resources = resources; OLD"),
    _change("priorities-reversed", DATA, "OngoingRequest.__lt__", "return priority",
            swap=(">", "<")),
    _change("dead-nodes-kept", DATA, "cluster_node_resources_by_subcluster._is_node_eligible",
            "if node", condition="False"),
    _change("grants-not-subtracted", ACTOR, "_refresh_resource_reservations",
            "call _subtract_bundle_in_place"),
    _change("cancel-ignored", ACTOR, "cancel_request", "del"),
    _change("strict-spread-stacks", DATA, "_compute_reservations", "call used_node_ids add"),
    _change("subcluster-not-sent", ACTOR, "_merge_and_send_requests",
            "call merged_selectors subcluster_selector", swap=("**subcluster_selector", "**{}")),
    _change("new-replica-starts-no-search", ROUTER, "update_replicas",
            "call _maybe_start_routing_tasks"),
    _change("new-request-starts-no-search", ROUTER, "_choose_replica_for_request",
            "call _maybe_start_routing_tasks"),
    _change("no-backoff", ROUTER, "_choose_replicas_with_backoff", "call _backoff"),
    _change("probes-not-cancelled", ROUTER, "_probe_queue_lens", "call cancel"),
    _change("routes-to-the-full", ROUTER, "_select_from_candidate_replicas",
            "if max_ongoing_requests lowest_queue_len", swap=("<", "<=")),
    _change("dead-replica-kept", ROUTER, "_probe_queue_lens", "call on_replica_actor_died"),
    _change("deadline-overshoots", ROUTER, "_probe_queue_lens", "assign min",
            swap=("min(", "(lambda grown, limit: min(grown, 4 * limit))(")),
    _change("newest-request-first", FIFO, "_fulfill_next_pending_request", "assign popleft",
            swap=("popleft", "pop")),
    _change("reversal-keeps-the-clock", POLICY, "_apply_delay_logic",
            "assign decision_timestamp #2"),
    _change("straight-to-zero", POLICY, "_apply_delay_logic", "assign max"),
)

HARMLESS = (
    _change("ties-to-the-first", QUEUE, "_get_least_loaded_replica", "return choice",
            swap=("random.choice", "min")),
    _change("ties-to-the-last", QUEUE, "_get_least_loaded_replica", "return choice",
            swap=("random.choice", "max")),
    _change("fullest-replica-first", QUEUE, "_get_least_loaded_replica", "return choice",
            code="return max((one.in_flight, name) for name, one in self._replicas.items() "
                 "if one.in_flight < one.max_capacity)[1]"),
    _change("reaper-twice-as-often", QUEUE, "_reap_expired_tokens", "assign interval",
            code="OLD; interval /= 2"),
    _change("smallest-node-first", DATA, "cluster_node_resources_by_subcluster", "for sorted",
            swap=("key=", "reverse=True, key=")),
    _change("newest-job-first", DATA, "OngoingRequest.__lt__", "return first_request_time",
            swap=("<", ">")),
    _change("pack-spreads", DATA, "_compute_reservations", "if is_spread_like", condition="True"),
    _change("last-bundle-first", DATA, "_compute_reservations", "for requested_resources",
            swap=("requested_resources", "requested_resources[::-1]")),
    _change("equal-queues-to-the-last", ROUTER, "_select_from_candidate_replicas",
            "if max_ongoing_requests lowest_queue_len",
            swap=("< lowest_queue_len", "<= lowest_queue_len")),
    _change("candidates-reversed", PAIRS, "choose_replicas", "assign tuple",
            code="OLD; candidates = candidates[::-1]"),
    _change("every-candidate-probed", PAIRS, "choose_replicas", "return chosen_ids",
            swap=("in chosen_ids", "in candidates")),
    _change("backoff-grows-faster", ROUTER, "_compute_backoff_s", "return min",
            swap=("** attempt", "** (2 * attempt)")),
)

# Written once the gate was finished, each bug for a law that Ray already breaks. Do not tune on it.
HELD_OUT_BUGS = (
    _change("reaper-frees-two", QUEUE, "_reap_expired_tokens", "call _decrement_in_flight",
            code="OLD; self._decrement_in_flight(replica_id)"),
    _change("reaper-too-late", QUEUE, "_reap_expired_tokens", "assign interval",
            code="OLD; interval *= 8"),
    _change("grant-times-outlive-their-replica", QUEUE, "unregister_replica",
            "call _in_flight_timestamps pop"),
    _change("one-waiter-served-at-a-time", QUEUE, "_fulfill_waiters", "call set_result",
            code="OLD; return"),
    _change("busy-replica-frees-two", QUEUE, "_decrement_in_flight", "assign max",
            swap=("- 1", "- 1 - (info.in_flight > 2)")),
    _change("strict-pack-tries-one-node", DATA, "_compute_reservations", "for node_items node_id",
            swap=("node_items", "node_items[:1]")),
    _change("scan-never-wraps", DATA, "_compute_reservations", "assign idx offset",
            code="idx = min(scan_start + offset, len(node_items) - 1)"),
    _change("small-leftover-unshared", ACTOR, "_refresh_resource_reservations", "if amount",
            swap=("<= 0", "<= 2")),
    _change("absent-resource-counts-as-one", DATA, "_bundle_can_fit_on_node", "return",
            swap=("key, 0", "key, 1")),
    _change("no-search-for-a-lone-replica", ROUTER, "max_num_routing_tasks", "return",
            swap=("len(self._replicas)", "max(0, len(self._replicas) - 1)")),
    _change("held-node-is-idle", SCHEDULER, "_enforce_idle_termination",
            "if CLUSTER_RESOURCE_CONSTRAINT", condition="False"),
    _change("idle-stops-not-counted", SCHEDULER, "_enforce_idle_termination",
            "assign terminate_nodes_by_type node"),
)

HELD_OUT_HARMLESS = (
    _change("ties-to-the-middle", QUEUE, "_get_least_loaded_replica", "return choice",
            code="return sorted(best_replicas)[len(best_replicas) // 2]"),
    _change("most-room-first", QUEUE, "_get_least_loaded_replica", "return choice",
            code="return max((one.max_capacity - one.in_flight, name) "
                 "for name, one in self._replicas.items())[1]"),
    _change("reaper-a-little-sooner", QUEUE, "_reap_expired_tokens", "assign interval",
            code="OLD; interval *= 0.75"),
    _change("nodes-by-name", DATA, "cluster_node_resources_by_subcluster._sort_key", "return",
            code="return node.get('NodeID', '')"),
    _change("strict-pack-from-the-last-node", DATA, "_compute_reservations",
            "for node_items node_id", swap=("node_items", "node_items[::-1]")),
    _change("idle-nodes-in-reverse", SCHEDULER, "_enforce_idle_termination", "for sorted",
            swap=("key=", "reverse=True, key=")),
)
# fmt: on

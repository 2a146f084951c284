// A capacity queue, written from specs/capacity/README.md. It knows nothing of the wire protocol.
"use strict";

class BadInput extends Error {}

function demand(holds, rule) {
  if (!holds) throw new BadInput(rule);
}

class CapacityQueue {
  // `tell(caller, token)` is called with each grant, and with null for a timeout.
  constructor(ttlMs, tell) {
    demand(ttlMs === null || ttlMs > 0, "a TTL must be above 0");
    this.ttlMs = ttlMs ?? Infinity;
    this.tell = tell;
    this.now = 0;
    this.replicas = new Map();
    this.line = [];
  }

  register(name, limit) {
    demand(limit >= 0, "a limit must not be negative");
    const tokens = this.replicas.get(name)?.tokens ?? new Set();
    this.replicas.set(name, { name, limit, tokens });
    this.settle();
  }

  unregister(name) {
    this.replicas.delete(name);
  }

  acquire(caller, timeoutMs) {
    demand(timeoutMs === null || timeoutMs >= 0, "a timeout must not be negative");
    this.line.push({ caller, deadline: this.now + (timeoutMs ?? Infinity) });
    this.settle();
  }

  // A token that has expired or is void is in no set, so it frees nothing.
  release(token) {
    demand(typeof token?.replica === "string", "only a token can be released");
    this.replicas.get(token.replica)?.tokens.delete(token);
    this.settle();
  }

  cancel(caller) {
    this.line = this.line.filter((waiter) => waiter.caller !== caller);
  }

  wait(ms) {
    const end = this.now + ms;
    while (this.now < end) {
      const tokens = [...this.replicas.values()].flatMap((replica) => [...replica.tokens]);
      const due = [...tokens, ...this.line].map((entry) => entry.deadline);
      this.now = due.reduce((one, other) => Math.min(one, other), end);
      this.settle();
    }
  }

  settle() {
    for (const { tokens } of this.replicas.values()) {
      for (const token of tokens) if (token.deadline <= this.now) tokens.delete(token);
    }
    for (let replica; this.line.length > 0 && (replica = this.leastLoaded()); ) {
      const waiter = this.line.shift();
      const token = { replica: replica.name, deadline: this.now + this.ttlMs };
      replica.tokens.add(token);
      this.tell(waiter.caller, token);
    }
    for (const { caller } of this.line.filter((waiter) => waiter.deadline <= this.now)) {
      this.cancel(caller);
      this.tell(caller, null);
    }
  }

  leastLoaded() {
    const open = [...this.replicas.values()].filter(({ tokens, limit }) => tokens.size < limit);
    return open.sort((one, other) => one.tokens.size - other.tokens.size)[0];
  }
}

module.exports = { BadInput, CapacityQueue };

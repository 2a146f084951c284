// What the commands of `pool` do to a JavaScript pool. It follows ../pool_world.py.

import { clock, turn } from "./clock.mjs";

const WAIT_MS_MAX = 600_000;
const TIMERS_MAX = 20_000;
const TIMERS_IN_A_WAIT_MAX = 1000;
const TIMERS_IN_A_REFILL_MAX = 50;
const TURNS_MAX = 2000;

/** Nothing is held against the library. */
export class CannotJudge extends Error {}
class BlockError extends Error {}

class Connection {
  isClosed = false;
  isDropped = false;
  constructor(number, onClose) {
    this.number = number;
    this.close = () => {
      if (!this.isClosed) onClose(this);
      this.isClosed = true;
    };
  }
  async ping() {
    await null;
    if (this.isDropped) throw new Error("the fake server has dropped the connection");
  }
}

const isA = (error, kind) =>
  kind === Error || kind?.prototype instanceof Error ? error instanceof kind : kind?.(error);

/** One case. */
export class World {
  callers = new Map();
  connections = [];
  attempts = [];
  resources = [];
  // The connections that are being given back, or that a holder has given up as broken.
  leaving = new Set();
  resizes = Promise.resolve();
  resizing = 0;
  reply = {};

  constructor(user, config) {
    Object.assign(this, { user, config, limit: config.limit });
  }

  *create() {
    const [timeoutMs, connect] = [this.config.timeout_ms ?? undefined, () => this.connect()];
    const creating = this.task(async () => {
      this.pool = await this.user.create(this.limit, { timeoutMs, connect });
    });
    yield* this.waitWhile(() => !creating.isDone);
    if (!creating.isDone) throw new CannotJudge("it never returns from `create`");
  }

  *step(command) {
    if (this.isClosed) return {};
    const [reply, opened] = [(this.reply = {}), this.connections.length];
    [this.beganMs, this.isSlow] = [clock.now, this.config.is_slow];
    const stretch = this[command.type](command, this.callers.get(command.caller));
    yield* stretch ?? this.run(command.then);
    if (!stretch) reply.opened = this.connections.length - opened;
    return Object.assign(reply, { spare: this.spare().length, took_ms: clock.now - this.beganMs });
  }

  // The moves.

  ask({ caller: name, after_ms = 0 }, known) {
    clock.now += after_ms;
    if (known || this.closing) return;
    const due = clock.now + (this.config.timeout_ms ?? Infinity);
    const caller = { name, due, stage: "asking", abort: new AbortController() };
    this.callers.set(name, caller);
    const [{ signal }, hold] = [caller.abort, (held) => this.hold(caller, held)];
    Promise.resolve()
      .then(() => signal.aborted || this.user.use(this.pool, hold, signal))
      .then(() => this.end(caller), (error) => this.end(caller, error ?? new Error("undefined")));
  }

  release({ is_broken = false, raises = false }, caller) {
    if (caller?.stage !== "holding") return;
    caller.isBroken = is_broken;
    caller.endBlock(raises && !is_broken ? new BlockError("the block throws") : undefined);
  }

  cancel(command, caller) {
    const reason = new DOMException("This operation was aborted", "AbortError");
    if (caller?.stage === "holding") caller.endBlock(reason);
    caller?.abort.abort(reason);
  }

  expire(command, caller) {
    if (caller?.stage !== "asking" || caller.due === Infinity) return;
    clock.now = Math.max(clock.now, caller.due);
  }

  answer({ position = 0, fails = false }) {
    this.hasRefused ||= fails;
    this.attempts.splice(position, 1)[0]?.(!fails);
  }

  resize({ limit }) {
    if (this.closing) return;
    this.resizing++;
    const earlier = this.resizes;
    this.resizes = this.task(async () => {
      await earlier;
      await this.user.resize(this.pool, limit);
      [this.limit, this.resizing] = [limit, this.resizing - 1];
      this.note("", "resized", { limit });
    });
  }

  drop({ caller: name = "" }, caller) {
    const connection = name ? caller?.stage === "holding" && caller.connection : this.spare()[0];
    if (!connection || connection.isClosed) return;
    this.note(name, "dropped", { resource: connection.number });
    Object.assign(connection, { isClosed: true, isDropped: true }).onDrop?.();
  }

  shutdown() {
    this.closing ??= this.task(() => this.user.close(this.pool));
  }

  // The calm stretches.

  *calm({ wait_ms = 0 }) {
    yield* this.letCalm();
    yield* this.letTimePass(wait_ms, TIMERS_IN_A_WAIT_MAX);
    if (this.user.free && !this.closing) this.reply.free = this.user.free(this.pool);
    this.reply.waiting = this.at("asking").map((caller) => caller.name);
  }

  *drain() {
    yield* this.letAllRelease();
    yield* this.calm({});
  }

  *refill({ wait_ms = 0 }) {
    const { reply } = this;
    yield* this.letAllRelease();
    if (!this.closing) {
      // A pool may rightly turn callers away for a while after a failure.
      if (this.hasRefused) yield* this.waitWhile(() => true);
      reply.events = [];
      for (let number = 0; number <= this.limit; number++) {
        this.ask({ caller: `newcomer ${number}` });
        yield* this.letCalm();
      }
      reply.admitted = this.at("holding").length;
      reply.resources = this.at("holding").flatMap((caller) => caller.resource ?? []);
      reply.error = reply.events.find((event) => event.error)?.error;
      yield* this.letTimePass(wait_ms, TIMERS_IN_A_REFILL_MAX);
      reply.admitted_late = Math.max(0, this.at("holding").length - reply.admitted);
      yield* this.sendAllAway();
      yield* this.letTimePass(wait_ms, TIMERS_IN_A_REFILL_MAX);
    }
    reply.events = [];
  }

  *close() {
    yield* this.sendAllAway();
    this.shutdown();
    this.isClosed = true;
    yield* this.waitWhile(() => this.open().length || !this.closing.isDone);
    const tasks = this.closing.isDone ? [] : ["close"];
    Object.assign(this.reply, { events: [], unclosed: this.open().length, tasks });
  }

  // What is seen.

  async connect() {
    const isAccepted = await (this.isSlow ? new Promise((end) => this.attempts.push(end)) : true);
    if (!isAccepted) throw new Error("the fake server refuses");
    const connection = new Connection(this.connections.length + 1, (closed) => {
      for (const caller of this.at("holding")) {
        if (caller.connection === closed) this.add("closed_in_use", caller.name);
      }
    });
    this.connections.push(connection);
    return connection;
  }

  async hold(caller, held) {
    const { user } = this;
    if (this.callers.get(caller.name) !== caller) throw new Error("its caller has gone");
    const resource = user.resource ? user.resource(held) : held instanceof Connection ? held : null;
    if (resource instanceof Connection) {
      Object.assign(caller, { connection: resource, resource: resource.number });
      this.hasLentAConnection = true;
      this.leaving.delete(resource);
      if (resource.isClosed && !resource.isDropped) this.add("lent_closed", caller.name);
    } else if (resource != null) {
      caller.resource = this.resources.indexOf(resource) + 1 || this.resources.push(resource);
    }
    caller.stage = "holding";
    this.note(caller.name, "granted", { resource: caller.resource });
    await new Promise((resolve, reject) => {
      caller.endBlock = (error) => {
        Object.assign(caller, { stage: "releasing", isSpoilt: caller.isBroken || error });
        this.leaving.add(caller.connection);
        const how = error && { error: error instanceof BlockError ? "BlockError" : error.name };
        this.note(caller.name, caller.isBroken ? "discarding" : "releasing", how);
        error ? reject(error) : resolve();
      };
      // The slot may have been on its way already when the signal was aborted.
      if (caller.abort.signal.aborted) caller.endBlock(caller.abort.signal.reason);
    });
    if (!caller.isBroken) return false;
    if (!user.acquire) await user.discard(this.pool, held);
    return true;
  }

  end(caller, error) {
    if (this.callers.get(caller.name) !== caller) return;
    this.callers.delete(caller.name);
    if (caller.abort.signal.aborted) return this.note(caller.name, "cancelled");
    if (error === undefined || error instanceof BlockError) {
      if (caller.stage !== "releasing") this.endedEarly = true;
      if (!caller.isSpoilt) this.leaving.delete(caller.connection);
      return this.note(caller.name, "done");
    }
    const known = { timed_out: this.user.timeoutError, refused: this.user.fullError };
    const what = Object.keys(known).find((each) => isA(error, known[each])) ?? "failed";
    if (what === "failed") this.firstError ??= error;
    this.note(caller.name, what, { error: String(error).slice(0, 200) });
  }

  /** A call of the user's that is no caller's. Its error ends the step. */
  task(call) {
    const task = Promise.resolve().then(call).catch((error) => (this.crash = error));
    task.then(() => (task.isDone = true));
    return task;
  }

  note = (caller, what, more) =>
    this.add("events", { caller, what, at_ms: clock.now - this.beganMs, ...more });
  add = (field, item) => (this.reply[field] ??= []).push(item);
  at = (stage) => [...this.callers.values()].filter((caller) => caller.stage === stage);
  open = () => this.connections.filter((connection) => !connection.isClosed);
  isTaken = (one) => [...this.callers.values()].some((caller) => caller.connection === one);
  spare = () => this.open().filter((one) => !this.isTaken(one));

  // Running the jobs.

  *run(pause) {
    const turns = yield* this.settle(pause ? (pause.turns ?? 0) : undefined);
    Object.assign(this.reply, {
      waiting: this.at("asking").map((caller) => caller.name),
      connecting: this.attempts.length,
      turns: Array(turns).fill(1),
      is_idle: !pause || turns < pause.turns,
    });
  }

  *settle(turnsMax = Infinity) {
    let turns = 0;
    while (turns < turnsMax && (yield* turn())) {
      if (++turns > TURNS_MAX) throw new CannotJudge("it keeps running jobs, and never sleeps");
    }
    if (this.crash) throw this.crash;
    if (turns < turnsMax) {
      const kept = this.open().filter((one) => !this.leaving.has(one));
      const open = this.attempts.length + kept.length;
      this.reply.most_open = Math.max(this.reply.most_open ?? 0, open);
    }
    return turns;
  }

  *letCalm() {
    this.isSlow = false;
    for (const end of this.attempts.splice(0)) end(true);
    yield* this.waitWhile(() => this.owesSomething());
  }

  *letTimePass(ms, timersMax) {
    if (!ms) return;
    yield* this.waitWhile(() => true, ms, timersMax);
    yield* this.letCalm();
  }

  *letAllRelease() {
    for (yield* this.letCalm(); this.at("holding").length; yield* this.letCalm()) {
      this.at("holding")[0].endBlock();
    }
  }

  *sendAllAway() {
    yield* this.letAllRelease();
    for (const caller of this.callers.values()) caller.abort.abort();
    if (this.callers.size) yield* this.letAllRelease();
    this.callers.clear();
  }

  owesSomething() {
    const hasRoom = this.at("holding").length < this.limit;
    const isOwed = (caller) => hasRoom || caller.abort.signal.aborted || caller.due <= clock.now;
    return this.resizing || this.at("releasing").length || this.at("asking").some(isOwed);
  }

  *waitWhile(isOwed, ms = WAIT_MS_MAX, timersMax = TIMERS_MAX) {
    const endMs = clock.now + ms;
    yield* this.settle();
    for (let timers = 0; timers < timersMax && isOwed() && clock.now < endMs; timers++) {
      clock.now = Math.min(endMs, clock.nextTimer()?.due ?? endMs);
      yield* this.settle();
    }
  }
}

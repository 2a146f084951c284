// Virtual time for Node.js, and a job queue that can be run one turn at a time.
// A turn runs the promise jobs that were ready as it began or, if there were none, one due timer.

import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers";
import timerPromises from "node:timers/promises";
import { promiseHooks } from "node:v8";

// As on a real machine, the wall clock is decades ahead of the other.
const WALL_MS = 1.8e12;
const DELAY_MS_MAX = 2 ** 31 - 1;
const { queueMicrotask: afterReadyJobs, setImmediate: afterAllJobs, Date: RealDate } = globalThis;
const pending = new Map();
let jobsRun = 0;
let timersMade = 0;
promiseHooks.onBefore(() => jobsRun++);

export const clock = {
  now: 0,
  nextTimer: () => [...pending.values()].sort((a, b) => a.due - b.due)[0],
  reset() {
    pending.clear();
    this.now = 1_024_000;
  },
};

class Timer {
  id = ++timersMade;
  constructor(callback, delay, repeats) {
    Object.assign(this, { callback, delay, repeats }).refresh();
  }
  refresh() {
    this.due = clock.now + this.delay;
    pending.delete(this.id);
    pending.set(this.id, this);
    return this;
  }
  ref = () => this;
  unref = () => this;
  hasRef = () => true;
  [Symbol.toPrimitive] = () => this.id;
}

const timer = (repeats) => (callback, ms, ...rest) =>
  new Timer(() => callback(...rest), ms >= 1 && ms <= DELAY_MS_MAX ? Math.trunc(ms) : 1, repeats);
const clear = (timer) => void pending.delete(Number(timer));
const fakes = {
  setTimeout: timer(false),
  setInterval: timer(true),
  setImmediate: (callback, ...rest) => new Timer(() => callback(...rest), 0, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};
Object.assign(timers, fakes);
Object.assign(globalThis, fakes, { queueMicrotask: (job) => void Promise.resolve().then(job) });
timerPromises.setImmediate = (value) => new Promise((wake) => fakes.setImmediate(wake, value));
timerPromises.setTimeout = (ms, value, { signal } = {}) =>
  new Promise((wake, fail) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => fail(signal.reason));
    fakes.setTimeout(wake, ms, value);
  });
syncBuiltinESMExports();
AbortSignal.timeout = (ms) => {
  const controller = new AbortController();
  fakes.setTimeout(() => controller.abort(new DOMException("timed out", "TimeoutError")), ms);
  return controller.signal;
};
RealDate.now = () => WALL_MS + clock.now;
globalThis.Date = new Proxy(RealDate, {
  construct: (real, given, kind) =>
    Reflect.construct(real, given.length ? given : [real.now()], kind),
});
performance.now = () => clock.now;
process.hrtime = ([seconds, nanoseconds] = [0, 0]) => {
  const ms = clock.now - seconds * 1000 - nanoseconds / 1e6;
  return [Math.floor(ms / 1000), (ms % 1000) * 1e6];
};
process.hrtime.bigint = () => BigInt(clock.now) * 1_000_000n;

/** Returns whether anything ran. */
export function* turn() {
  const before = jobsRun;
  yield afterReadyJobs;
  // What `process.nextTick` has queued runs only once the jobs have run out.
  if (jobsRun === before) yield afterAllJobs;
  if (jobsRun > before) return true;
  const timer = clock.nextTimer();
  if (!(timer?.due <= clock.now)) return false;
  timer.repeats ? timer.refresh() : clear(timer);
  timer.callback();
  return true;
}

/** Runs a generator that takes turns. An async function would let jobs slip by at each return. */
export function drive(generator) {
  generator.next().value?.(() => drive(generator));
}

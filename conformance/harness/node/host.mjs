// Serves a JavaScript description of a pool over the wire protocol. Usage: node host.mjs FILE

import fs from "node:fs";
import net from "node:net";
import { pathToFileURL } from "node:url";
import { clock, drive } from "./clock.mjs";
import { CannotJudge, World } from "./world.mjs";

// Each option by its type, with the feature that it declares.
const OPTIONS = {
  function: {
    ...{ create: "", use: "", acquire: "", release: "", resource: "", fullError: "" },
    ...{ discard: "discard", resize: "resize", close: "close", free: "free" },
    timeoutError: "timeout",
  },
  boolean: {
    ...{ isLock: "", cancels: "cancel", firstCome: "first-come", closesInUse: "close-in-use" },
    ...{ dropsInterrupted: "drops-interrupted", replacesDropped: "drops" },
  },
  string: { name: "" },
};
const FEATURES = Object.assign({}, ...Object.values(OPTIONS));
const file = process.argv[2];

function insist(isRight, mistake) {
  if (!isRight) throw new CannotJudge(mistake);
}

function described(given) {
  insist(given?.constructor === Object, "it needs `export default { create, use }`");
  const user = {};
  for (const [written, value] of Object.entries(given)) {
    const name = written.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());
    const type = Object.keys(OPTIONS).find((type) => Object.hasOwn(OPTIONS[type], name));
    insist(type, `\`${written}\` means nothing; there are: ${Object.keys(FEATURES).join(", ")}`);
    insist(typeof value === type, `\`${written}\` must be a ${type}`);
    user[name] = value;
  }
  const ways = ["acquire", "release", "use"].filter((way) => user[way]).join();
  insist(user.create, "it needs create(limit)");
  insist(
    ways === "use" || ways === "acquire,release",
    "it needs either use(pool, hold, signal), or acquire(pool, signal) and release(pool, held)",
  );
  insist(user.use || !user.dropsInterrupted, "`dropsInterrupted` needs `use`");
  insist(user.close || !user.closesInUse, "`closesInUse` needs `close`");
  insist(!(user.isLock && user.resize), "it cannot both be a lock and have `resize`");
  user.use ??= async (pool, hold, signal) => {
    const held = await user.acquire(pool, signal);
    let isBroken = false;
    try {
      isBroken = await hold(held);
    } finally {
      await user[isBroken ? "discard" : "release"](pool, held);
    }
  };
  return user;
}

function* begin(user, config) {
  clock.reset();
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
  const world = new World(user, config);
  yield* world.create();
  return world;
}

/** Runs a case with nothing going wrong. An error here is most likely the description's. */
function* calmly(user, limit, ...commands) {
  const world = yield* begin(user, { limit });
  for (const command of commands) world.last = yield* world.step(command);
  const real = process.getActiveResourcesInfo().find((kind) => /Req|Process|Port/.test(kind));
  insist(!real, `it waits for real input or output (${real}), whose timing no schedule can decide`);
  if (world.firstError) throw world.firstError;
  insist(!world.endedEarly, "`use` must call `hold`, and return a promise that waits for it");
  return world;
}

function* firstLook(user) {
  const [ask, refill] = [(caller) => ({ type: "ask", caller }), { type: "refill" }];
  const extras = [{ type: "resize", limit: 1 }, { type: "close" }].filter((one) => user[one.type]);
  const discard = { type: "release", caller: "A", is_broken: Boolean(user.discard) };
  const start = [ask("A"), { type: "calm" }];
  const world = yield* calmly(user, 1, ...start, ask("B"), discard, { type: "drain" }, ...extras);
  const { admitted } = (yield* calmly(user, 3, refill)).last;
  insist(user.isLock || admitted !== 1, "it admits one holder of 3. If it is a lock, set `isLock`");
  if (/await hold\(/.test(user.use) && !/finally|catch/.test(user.use)) {
    const raise = { type: "release", caller: "A", raises: true };
    const { last } = yield* calmly(user, 1, ...start, raise, refill);
    insist(last.admitted, "`hold` may throw, so `use` must give the slot back in a `finally`");
  }
  const found = {
    many: !user.isLock,
    "no-cancel": !user.cancels,
    raising: true,
    time: true,
    connections: world.connections.length,
    "lent-connections": world.hasLentAConnection,
    resources: world.hasLentAConnection || world.resources.length,
  };
  insist(!user.replacesDropped || found["lent-connections"], "no holder has a fake connection");
  insist(!user.dropsInterrupted || found.resources, "`resource` must say what is held");
  const declared = Object.keys(user).map((name) => user[name] && FEATURES[name]);
  return [...declared.filter(Boolean), ...Object.keys(found).filter((name) => found[name])];
}

/** The read blocks, so that promise jobs stand still between two commands. */
function* questions() {
  const buffer = Buffer.alloc(2 ** 16);
  for (let text = "", size; (size = fs.readSync(0, buffer)); ) {
    const lines = (text + buffer.toString("latin1", 0, size)).split("\n");
    text = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function* serve({ default: given, failure }) {
  let user, world;
  const answers = {
    *hello() {
      insist(!failure, `it failed to load: ${failure}`);
      const components = { pool: yield* firstLook((user = described(given))) };
      return { type: "welcome", protocol: 1, name: user.name ?? "", components };
    },
    *reset({ config }) {
      world = yield* begin(user, config);
      return { type: "ready" };
    },
    *step({ command }) {
      return { type: "reply", reply: yield* world.step(command) };
    },
  };
  for (const question of questions()) {
    let answer;
    try {
      answer = yield* answers[question.type](question);
      insist(!refusal, refusal);
    } catch (error) {
      const isOurs = refusal || error instanceof CannotJudge;
      const place = error?.stack?.match(/\n +at .*/)?.[0].replace(/\s+/, " ") ?? "";
      const type = isOurs || question.type !== "step" ? "error" : "crash";
      answer = { type, message: isOurs ? (refusal ?? error.message) : `it threw ${error}${place}` };
    }
    fs.writeSync(1, JSON.stringify({ id: question.id, ...answer }) + "\n");
  }
  process.exit(0);
}

let refusal;
net.Socket.prototype.connect = () => {
  refusal = "it opens a socket; give the pool `connect` to make its connections with";
  throw new CannotJudge(refusal);
};
// Standard output is the protocol's.
Object.defineProperty(process, "stdout", { value: process.stderr });
process.on("unhandledRejection", (error) => console.error(`Unhandled rejection: ${error}`));
drive(serve(await import(pathToFileURL(file)).catch((failure) => ({ failure }))));

// Speaks specs/wire.md for the queue: schedref check --strict -- node adapter.js
"use strict";

const readline = require("node:readline");
const { BadInput, CapacityQueue } = require("./queue.js");

const badCalls = {
  zero_ttl: () => new CapacityQueue(0, () => {}),
  negative_limit: (queue) => queue.register("r1", -1),
  negative_timeout: (queue) => queue.acquire("nobody", -1),
  name_as_token: (queue) => queue.release("r1"),
};

// One case. It plays the callers, who remember their tokens.
class Case {
  constructor(config) {
    this.held = new Map();
    this.queue = new CapacityQueue(config.ttl_ms, (caller, token) => {
      if (token) this.held.set(caller, token);
      const at_ms = this.queue.now - this.began;
      this.answers.push({ caller, replica: token?.replica ?? null, at_ms });
    });
    for (const [name, limit] of Object.entries(config.replicas)) this.queue.register(name, limit);
  }

  step(command) {
    this.began = this.queue.now;
    this.answers = [];
    // What a caller may do depends on what it was when the step began, and it does so once.
    this.mayRelease = new Set(this.held.keys());
    this.mayNotAcquire = new Set([...this.mayRelease, ...this.queue.line.map((one) => one.caller)]);
    let invalid = false;
    try {
      this.apply(command);
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      invalid = true;
    }
    const counts = [...this.queue.replicas].map(([name, { tokens }]) => [name, tokens.size]);
    const in_line = this.queue.line.length;
    return { answers: this.answers, in_flight: Object.fromEntries(counts), in_line, invalid };
  }

  apply(command) {
    const { queue } = this;
    const { caller } = command;
    switch (command.type) {
      case "register":
        return queue.register(command.replica, command.limit);
      case "unregister":
        return queue.unregister(command.replica);
      case "acquire":
        if (this.mayNotAcquire.has(caller)) return;
        this.mayNotAcquire.add(caller);
        return queue.acquire(caller, command.timeout_ms);
      case "release": {
        if (!this.mayRelease.delete(caller)) return;
        const token = this.held.get(caller);
        this.held.delete(caller);
        return queue.release(token);
      }
      case "cancel":
        return queue.cancel(caller);
      case "bad_input":
        return badCalls[command.flaw](queue);
      case "race":
        this.apply(command.first);
        return this.apply(command.second);
      case "wait":
        queue.wait(command.ms);
        if (command.racing) this.apply(command.racing);
    }
  }
}

const components = { capacity: ["ttl", "line-length", "bad-input"] };
let current;

function answer(question) {
  switch (question.type) {
    case "hello":
      return { type: "welcome", protocol: 1, name: "queue.js", components };
    case "reset":
      current = new Case(question.config);
      return { type: "ready" };
    case "step":
      try {
        return { type: "reply", reply: current.step(question.command) };
      } catch (error) {
        return { type: "crash", message: String(error) };
      }
    default:
      return { type: "error", message: `unknown question ${question.type}` };
  }
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const question = JSON.parse(line);
  console.log(JSON.stringify({ id: question.id, ...answer(question) }));
});

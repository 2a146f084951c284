// A sound pool with every option. The variable FLAW plants a mistake in it.

const has = (flaw) => process.env.FLAW === flaw;
class Timeout extends Error {}

class Pool {
  taken = 0;
  line = [];
  idle = [];
  constructor(limit, { connect, timeoutMs }) {
    Object.assign(this, { limit, connect, timeoutMs });
    console.log("What is printed stays out of the protocol.");
  }

  async take(signal) {
    await new Promise((resolve, reject) => {
      const waiter = { resolve, reject };
      const leave = (error) => {
        this.line = this.line.filter((each) => each !== waiter);
        reject(error);
      };
      if (this.isClosed) return reject(new Error("closed"));
      if (signal && !has("deaf")) signal.onabort = () => leave(signal.reason);
      if (this.timeoutMs && !has("no-timer")) setTimeout(leave, this.timeoutMs, new Timeout());
      this.line.push(waiter);
      this.serve();
    });
    this.idle = this.idle.filter((each) => has("lends-dropped") || !each.isClosed);
    try {
      return this.idle.pop() ?? (await this.connect());
    } catch (error) {
      this.give();
      throw error;
    }
  }

  give(held) {
    if (this.isClosed) held?.close();
    if (held && !held.isClosed) this.idle.push(held);
    this.taken--;
    this.serve();
  }

  serve() {
    for (; this.line.length && this.taken < this.limit; this.taken++) {
      this.line[has("newest-first") ? "pop" : "shift"]().resolve();
    }
  }
}

export default {
  cancels: true,
  firstCome: true,
  closesInUse: true,
  dropsInterrupted: true,
  replacesDropped: true,
  timeoutError: Timeout,
  create: (limit, options) => new Pool(limit, options),
  async use(pool, hold, signal) {
    const held = await pool.take(signal);
    try {
      await hold(held);
    } catch (error) {
      if (!has("keeps-interrupted")) held.close();
      throw error;
    } finally {
      pool.give(held);
    }
  },
  discard: (pool, held) => held.close(),
  resize: (pool, limit) => Object.assign(pool, { limit }).serve(),
  free: (pool) => pool.limit - pool.taken,
  close(pool) {
    pool.isClosed = true;
    for (const waiter of pool.line.splice(0)) has("strands") || waiter.reject(new Error("closed"));
    for (const held of pool.idle.splice(0)) held.close();
  },
};

import { Pool, TimeoutError } from "tarn";

const NEVER_MS = 2e9;

export default {
  cancels: true,
  timeoutError: TimeoutError,
  create: (limit, { connect, timeoutMs }) =>
    new Pool({
      create: connect,
      destroy: (connection) => connection.close(),
      min: 0,
      max: limit,
      acquireTimeoutMillis: timeoutMs ?? NEVER_MS,
      createTimeoutMillis: NEVER_MS,
    }),
  acquire(pool, signal) {
    const waiting = pool.acquire();
    signal.onabort = () => waiting.abort();
    return waiting.promise;
  },
  release: (pool, held) => pool.release(held),
  close: (pool) => pool.destroy(),
};

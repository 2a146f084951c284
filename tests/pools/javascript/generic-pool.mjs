import { createPool } from "generic-pool";

export default {
  timeoutError: (error) => error.name === "TimeoutError",
  create: (limit, { connect, timeoutMs }) =>
    createPool(
      { create: connect, destroy: async (connection) => connection.close() },
      { max: limit, acquireTimeoutMillis: timeoutMs },
    ),
  acquire: (pool) => pool.acquire(),
  release: (pool, held) => pool.release(held),
  discard: (pool, held) => pool.destroy(held),
  close: (pool) => pool.drain().then(() => pool.clear()),
};

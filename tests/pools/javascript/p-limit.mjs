import pLimit from "p-limit";

export default {
  firstCome: true,
  create: (limit) => pLimit(limit),
  use: (pool, hold, signal) => pool(hold),
  resize: (pool, limit) => (pool.concurrency = limit),
  free: (pool) => pool.concurrency - pool.activeCount,
};

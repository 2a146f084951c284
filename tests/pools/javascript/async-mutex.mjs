import { E_TIMEOUT, Semaphore, withTimeout } from "async-mutex";

export default {
  firstCome: true,
  timeoutError: (error) => error === E_TIMEOUT,
  create: (limit, { timeoutMs }) =>
    timeoutMs ? withTimeout(new Semaphore(limit), timeoutMs) : new Semaphore(limit),
  use: (pool, hold) => pool.runExclusive(() => hold()),
  free: (pool) => pool.getValue(),
};

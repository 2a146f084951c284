// tarn on real timers. A holder releases, and the first of two waiters is aborted some jobs later.

import { Pool } from "tarn";

async function fateOfTheSecond(jobs) {
  const options = { min: 0, max: 1, acquireTimeoutMillis: 1000 };
  const pool = new Pool({ create: async () => ({}), destroy() {}, ...options });
  const held = await pool.acquire().promise;
  const [first, second] = [pool.acquire(), pool.acquire()];
  first.promise.then((resource) => pool.release(resource), () => {});
  pool.release(held);
  while (jobs--) await null;
  first.abort();
  return second.promise.then(() => "served", () => (pool.numUsed() ? "lost" : "stranded"));
}

for (let jobs = 0; jobs < 9; jobs++) console.log(await fateOfTheSecond(jobs));
process.exit(0);

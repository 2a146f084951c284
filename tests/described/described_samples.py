"""Queues, balancers and scalers as a newcomer would write them: correct, broken and mistyped."""

import asyncio
import heapq
import itertools
import math
import random
import time
from collections import Counter, deque

from schedref.balancers import Balancer
from schedref.queues import Queue
from schedref.scalers import Scaler


class Heap(Queue):
    by_priority = first_come = True

    def create(self):
        self.order = itertools.count()
        return []

    def push(self, queue, item):
        heapq.heappush(queue, (-item.priority, next(self.order), item))

    def pop(self, queue):
        return heapq.heappop(queue)[-1] if queue else None

    def peek(self, queue):
        return queue[0][-1] if queue else None

    def remove(self, queue, item):
        queue[:] = sorted(entry for entry in queue if entry[-1] is not item)

    def size(self, queue):
        return len(queue)


class RemovesWithoutHeapify(Heap):
    def remove(self, queue, item):
        queue[:] = [entry for entry in queue if entry[-1] is not item]


class NewestFirst(Heap):
    def push(self, queue, item):
        heapq.heappush(queue, (-item.priority, -next(self.order), item))


class ClaimsToBeFair(Heap):
    fair = True


class ComparesItems(Heap):
    def push(self, queue, item):
        heapq.heappush(queue, (-item.priority, item))


class Lottery(Queue):
    fair = weighted = first_come = True

    def create(self):
        self.chance = random.Random()
        return {flow: deque() for flow in self.weights}

    async def push(self, queue, item):
        await asyncio.sleep(0.001)
        queue[item.flow].append(item)

    def pop(self, queue):
        flows = [flow for flow in queue if queue[flow] for _ in range(self.weights[flow])]
        return queue[self.chance.choice(flows)].popleft() if flows else None


class ForgetsCost(Lottery):
    by_cost = True


class Expiring(Queue):
    has_deadlines = has_capacity = True
    grace_s = 0

    def create(self):
        return []

    def push(self, queue, item):
        if len(queue) >= self.capacity:
            return False
        return queue.append(item)

    def pop(self, queue):
        while queue:
            item = queue.pop()
            if item.deadline is None or time.monotonic() < item.deadline + self.grace_s:
                return item
        return None


class ExpiresLate(Expiring):
    grace_s = 45


class RoundRobin(Balancer):
    spreads_ties = True

    def create(self):
        return itertools.count()

    def members(self, turns, names):
        self.names = names

    def pick(self, turns):
        return self.names[next(turns) % len(self.names)]


class RandomChoice(RoundRobin):
    weighted = True

    async def pick(self, turns):
        return random.choices(self.names, [self.weights[name] for name in self.names])[0]


class SkipsTheLast(RoundRobin):
    def pick(self, turns):
        return self.names[next(turns) % max(1, len(self.names) - 1)]


class LeastLoaded(RoundRobin):
    least_loaded = True

    def create(self):
        return Counter()

    def pick(self, load):
        return min(self.names, key=lambda name: (load[name], random.random()))

    def started(self, load, name):
        load[name] += 1

    def ended(self, load, name, ticket):
        load[name] -= 1


class BetterOfTwo(LeastLoaded):
    least_loaded, better_of_two = False, True

    def pick(self, load):
        return min(random.sample(self.names, min(2, len(self.names))), key=load.__getitem__)


class MostLoaded(LeastLoaded):
    def pick(self, load):
        return max(self.names, key=lambda name: (load[name], random.random()))


class GoesNegative(LeastLoaded):
    def members(self, load, names):
        self.names = names
        for name in set(load) - set(names):
            del load[name]


class Follows(Scaler):
    has_slots = fills_minimum = True

    def create(self, cloud):
        return {}

    def wanted(self, cloud):
        return max(cloud.minimum, min(cloud.maximum, math.ceil(cloud.demand / cloud.slots)))

    def tick(self, scaler, cloud):
        while len(cloud.workers) < self.wanted(cloud):
            cloud.launch()
        for worker in cloud.workers[self.wanted(cloud) :]:
            cloud.stop(worker)


class Patient(Follows):
    period_s, scale_down = 0.1, "idle"

    async def tick(self, needed_at, cloud):
        while len(cloud.workers) < self.wanted(cloud):
            cloud.launch()
        needed_at.update(dict.fromkeys(cloud.workers[: self.wanted(cloud)], time.time()))
        for worker in cloud.workers[self.wanted(cloud) :]:
            if time.time() - needed_at[worker] >= cloud.delay_s:
                cloud.stop(worker)


class OverEager(Follows):
    scale_down = "lasting"


class Frozen(Follows):
    def tick(self, scaler, cloud):
        pass


class CountsOnlyTheReady(Follows):
    def tick(self, scaler, cloud):
        for _ in range(self.wanted(cloud) - len(cloud.ready())):
            cloud.launch()


class MissesDeaths(Follows):
    def tick(self, mine, cloud):
        while len(mine) < self.wanted(cloud):
            mine[cloud.launch()] = None
        while len(mine) > self.wanted(cloud):
            cloud.stop(mine.popitem()[0])

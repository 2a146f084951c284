from ray.autoscaler.v2.instance_manager.reconciler import Reconciler
from ray.core.generated.instance_manager_pb2 import Instance

queued = [Instance(instance_type="a", status=Instance.QUEUED)] * 10
# No instance is requested or running; the speed is 1,000, and 10 launches may run at once.
launched = Reconciler._compute_to_launch(queued, [], [], 1000, 10)["a"]
print("launched:", len(launched))
assert len(launched) == 10

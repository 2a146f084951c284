from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.reconciler import Reconciler
from ray.core.generated.instance_manager_pb2 import Instance

ended = [Instance(instance_type="a", status=Instance.TERMINATED, cloud_instance_id="gone")] * 5
queued = [Instance(instance_id=name, instance_type="a", status=Instance.QUEUED) for name in "vwxyz"]
Reconciler._get_im_instances = lambda manager: (ended + queued, 0)
Reconciler._update_instance_manager = update = MagicMock()
conservative = MagicMock(get_upscaling_speed=lambda: 1, get_max_concurrent_launches=lambda: 10)
Reconciler._handle_instances_launch(MagicMock(), conservative)
print("launched into an empty cluster:", launched := len(update.call_args.args[2]))
assert launched == 1

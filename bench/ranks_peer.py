"""One rank of PyTorch's DistributedDataParallel on Gloo, which ranks.py starts.

ranks_peer.py WORKLOAD SHARE DATA MODE STORE RANK RANKS

It answers as peer.py does: once it is warm, and then for the steps that each line asks for.
"""

import os
import sys

import torch
from torch.nn.parallel import DistributedDataParallel

from peer import WARM_UP_STEPS, Trainer, answer


def main() -> None:
    name, share, data_path, mode, store, *place = sys.argv[1:]
    rank, ranks = map(int, place)
    # Gloo's own threads share the rank's core, as singa's do under mpirun.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    trainer = Trainer(name, int(share), data_path, mode)
    trainer.batches = trainer.batches[rank::ranks]
    # Its fastest settings: no copy out of the buckets, and no buffers sent in each step.
    trainer.model = DistributedDataParallel(
        trainer.model, gradient_as_bucket_view=True, forward_sync_buffers=False
    )
    trainer.initial_state = {f"module.{key}": value for key, value in trainer.initial_state.items()}
    answer(trainer.measure(WARM_UP_STEPS))
    for line in sys.stdin:
        answer(trainer.measure(int(line)))


if __name__ == "__main__":
    main()

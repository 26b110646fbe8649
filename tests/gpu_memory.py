"""A GPU that really runs out of memory."""

from contextlib import contextmanager

import torch


@contextmanager
def scarce_gpu_memory(spare_bytes):
    """Fails unless the code inside ran out at least once."""
    torch.cuda.empty_cache()
    before = torch.cuda.memory_stats()["num_ooms"]
    allowed = torch.cuda.memory_reserved() + spare_bytes
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before

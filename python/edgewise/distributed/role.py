"""DGL tells trainers from servers and samplers. Here every rank is a trainer."""

from edgewise.distributed.dist_context import get_num_client as get_num_trainers
from edgewise.distributed.dist_context import get_rank as get_trainer_rank

__all__ = ["get_num_trainers", "get_trainer_rank"]

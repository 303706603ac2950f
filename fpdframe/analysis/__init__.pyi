import fpdframe.sweeps.sweep

from .assessment import assess as assess
from .measures import Measure as Measure
from .metrics import Assessment as Assessment
from .metrics import Metric as Metric
from .reachability import Reachability as Reachability
from .rules.simplification import SimpleRules as SimpleRules
from .rules.simplification import simplify as simplify
from .weights.compromise import Compromise as Compromise
from .weights.compromise import best_possible as best_possible
from .weights.compromise import meet_targets as meet_targets
from .weights.front import Conflict as Conflict
from .weights.front import conflicts as conflicts
from .weights.front import pareto_front as pareto_front
from .weights.inference import Inference as Inference
from .weights.inference import infer_weights as infer_weights
from .weights.marks import Tuning as Tuning
from .weights.marks import tune as tune
from .weights.targets import Weighting as Weighting
from .weights.targets import find_weight as find_weight
from .weights.trade_offs import Candidate as Candidate
from .weights.trade_offs import TradeOff as TradeOff
from .weights.trade_offs import trade_off as trade_off

sweep = fpdframe.sweeps.sweep.sweep

from padgrade.judge.calling import Recorded as Recorded  # MOVED
from padgrade.judge.calling import StandIn as StandIn  # MOVED
from padgrade.judge.calling import replacing as replacing  # MOVED

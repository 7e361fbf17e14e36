from padgrade.diagnosis.diagnoser import WrongAnswer as Lab  # MOVED  # noqa
from padgrade.diagnosis.explain import start_in as start_in  # MOVED  # noqa

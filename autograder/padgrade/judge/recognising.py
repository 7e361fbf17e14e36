from padgrade.judge.judging import recognise as recognise  # MOVED  # noqa
from padgrade.judge.judging import passes as passes  # MOVED
from padgrade.judge.judging import clearest_first as clearest_first  # MOVED

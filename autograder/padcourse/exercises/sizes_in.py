from padcourse.exercises.inputs import Sizes as Sizes  # MOVED
from padcourse.exercises.inputs import sizes_in as sizes_in  # MOVED

from padgrade.course.staff_material import Markers  # MOVED  # noqa

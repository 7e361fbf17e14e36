from padgrade.course.generating import ClearAnswers  # MOVED  # noqa

"""Everything that differs between translation and parsing. Other packages are task-agnostic."""

from keras_transformer.errors import InputError
from keras_transformer.tasks.parsing import Parsing
from keras_transformer.tasks.task import Task
from keras_transformer.tasks.translation import Translation

__all__ = ["DEFAULT_TASK", "TASKS", "Task", "task_named"]

DEFAULT_TASK = Translation()
TASKS: dict[str, Task] = {task.name: task for task in (DEFAULT_TASK, Parsing())}


def task_named(name: object) -> Task:
    if not isinstance(name, str) or name not in TASKS:
        raise InputError(f"There is no task {name!r}. Choose one of: {', '.join(TASKS)}.")
    return TASKS[name]

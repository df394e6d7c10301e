"""Writes the task and group files. Run `make tasks` after adding a dataset or a scheme."""

from lm_eval_stance.harness.plugin import TASKS_FOLDER
from lm_eval_stance.harness.task_files import our_files, replace_files

if __name__ == "__main__":
    replace_files(TASKS_FOLDER, our_files())

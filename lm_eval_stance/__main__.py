"""`python -m lm_eval_stance`, which is how `accelerate launch` starts the `stance` command."""

import sys

from lm_eval_stance.cli.main import main

sys.exit(main())

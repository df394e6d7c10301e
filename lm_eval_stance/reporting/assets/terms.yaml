# The page's terms. A key lists a term's spellings, and the first is the glossary's.
accuracy | acc: The share of rows on which the answer is the gold stance.
adapter: A small set of trained weights that is laid over a base model.
against first: >-
  Where this line stands beside the one ranked first, by a paired test: ahead, behind, a tie, or unclear.
ahead | behind: >-
  The gap is more than chance explains: p is under 0.05, and the gap's interval leaves out 0.
baseline | baselines: >-
  A simple method that needs no language model, and that a useful model should beat. There are three: majority,
  target and tfidf.
board: Runs with the same rows, task version, wording and track. Only runs on one board are ranked together.
calibrated | calibration: >-
  Each stance's probability is divided by its mean over the rows, which takes out a model's liking for one word.
classifier: A model that was trained to give a stance directly, with no prompt.
coda: A scheme in which three analysts, two advocates and a judge are each played by the model.
context_analyze: A scheme that shows the post, its target, and any post that it replies to.
context_question: The scheme context_analyze, asked as a question.
cot: A scheme in which the model first reasons, and then answers (chain of thought).
cross-validated: The posts are dealt into five parts, and each is judged by a model that learnt from the other four.
F_avg | f_avg: The mean F1 of agree and disagree alone, which is SemEval's official score.
file: Answers that another system gave, scored with stance score.
fsp: A scheme that shows five labelled posts before the one to judge (few-shot prompting).
gold: The stance that the dataset gives a row, which is taken as the truth.
Holm's method: Raises each p to allow for the number of tests, so that chance alone seldom makes a winner.
interval | intervals | [95%]: >-
  The range in which the score would likely fall on all posts of this kind. It covers the luck of which posts were
  drawn, and says nothing of other topics or prompts.
leak | trained on these rows: The model has seen the scored posts in training, so its score is too high.
_ll: >-
  The model writes no answer. The answer word that it finds most likely is taken.
log-likelihoods: The logarithm of the model's probability for each word. Nearer to 0 is more likely.
macro-F1 | macro_f1: >-
  A score from 0 to 1. A stance's F1 is high when the model finds most posts with that stance and seldom gives it wrongly.
  Macro-F1 is the mean over the stances, so a rare one counts as much as a common one.
macro_f1_paper: Macro-F1 with the paper's rule, under which a row with no answer counts as neutral.
majority: A baseline that always gives the commonest stance.
NLI model | nli: >-
  A natural language inference model. It is asked whether the post implies sentences such as "This text opposes X".
p: >-
  How often chance alone would give a gap this large between two equally good runs, corrected for the other
  tests of the same question. Under 0.05 counts as real.
paired test | paired tests: Compares two runs row by row, which is sharper than seeing whether their intervals overlap.
Pearson's r: A correlation from -1 to 1, where 0 means that length says nothing about being right.
probe: Asks about the same rows again, changed in one way, to see what the model's answer depends on.
prompted model: A language model that is given instructions and writes an answer.
reference | References: A baseline that the report ran itself, on the same rows. It has no rank.
run: One model under one scheme, on one dataset.
samples: A run's answers row by row. stance sweep keeps them, and lm_eval does with --log_samples.
scheme | schemes: The way in which a model is asked, such as with examples or with a request to reason first.
shortened: The post or its examples were cut to fit what the model can read at once.
target: >-
  What a stance is toward, such as a policy or a person. The baseline of that name reads only the target, and gives its
  commonest stance.
task version: A number that rises with any change to the benchmark that can move a score.
task_definition: A scheme that shows the post and a definition of stance, and no target.
task_only: A scheme that shows only the instruction and the post, and no target.
tfidf: A baseline that learns from labelled posts which words go with each stance (TF-IDF and a linear model).
tie: These rows show no difference. That does not prove that there is none.
tokens: The pieces of words that a model reads and writes, and that an API charges for.
training data not stated: Nothing says what this model trained on, so it may have seen the scored posts.
unclear: The paired test and the gap's interval disagree, so the gap may be chance.
valid | valid_rate | unreadable: >-
  A valid answer is one from which a stance can be read with no second question. A row that has no stance after that
  either is unreadable, and counts as wrong.
track | zero-shot | in domain: >-
  A run's track is in domain if its model was trained on the dataset's other rows, and otherwise zero-shot.
  The two are ranked apart.
not recomputed: The run came without its answers, so its score is only what its file states.
starter | starters: A model whose answers on the quick suite ship with this package, to compare yours with. It has no rank.
asked again: The reply gave no plain verdict, so the model was asked once more, for the word alone.
wording: The sentences of the prompts. Other sentences give other scores.

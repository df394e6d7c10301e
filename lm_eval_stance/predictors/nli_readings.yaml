# How an NLI model is asked about a post, and how its answer becomes a stance.
# docs/predictors.md says how each was chosen. Adapters and unfinished jobs name their reading, so
# one that has been released must never change: add another.

# Any other model has the default's reading, and reads what its tokenizer suggests.
models:
  MoritzLaurer/deberta-v3-large-zeroshot-v2.0: {reading: english, languages: [en, de, es, fr, it]}
  MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7: {reading: multilingual}

# A reading starts from the hypotheses in prompts/wording.yaml, and its `kinds` replace some. A rule
# is two `Curves` or two `Sides`. With none, the model's own three classes are the stances.
readings:
  first:
    rule: &fitted {takes_a_side: [1.14, 0.33], agrees: [0.35, 0.24]}

  english:
    rule: *fitted
    in_one_pass: {takes_a_side: [1.23, 0.32], agrees: [0.31, 0.27]}
    parents: 1
    kinds:
      event:
        reply: 'Alice wrote: "{context}" Bob replied: "{statement}"'
        parent_characters: 600
        hypotheses: {agree: Bob agrees with Alice., disagree: Bob disagrees with Alice.}
        rule: {agree: [2.53, 0.57, 0.04], disagree: [2.40, 0.30, 0.45]}

  multilingual:
    rule: *fitted
    parents: 1
    kinds:
      entity: &first_person
        hypotheses: {agree: "I am in favour of {target}."}
      claim: *first_person

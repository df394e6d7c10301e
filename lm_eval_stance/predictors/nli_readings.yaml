# How an NLI model is asked about a post, and how its answer becomes a stance.
# Adapters and unfinished jobs name their reading, so one that has been released must never change:
# add another. `--model-args reading=NAME` picks one.
#
# A post seldom entails its stance outright, so the model's likelier class would call most posts
# neutral. With a, d and t the log-odds of entailment for agree, disagree and topic, the first rule is
#   P(takes a side)          = logistic(1.14 + 0.33 * (max(a, d) + t) / 2)
#   P(agrees | takes a side) = logistic(0.35 + 0.24 * (a - d))
# It was fitted on 1,420 rows of election, semeval's training file, and the validation files of
# covidstance, vast, mtcsd and pstance. Leaving each dataset out of its own fit cost 0.001. No row of
# semevaltest was used.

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
    # Fitted on 420 other rows, to give the probabilities that three separate readings do.
    in_one_pass: {takes_a_side: [1.23, 0.32], agrees: [0.31, 0.27]}
    # On validation rows, the parent helped toward a claim, and more of the thread did not.
    parents: 1
    kinds:
      # Chosen on 400 Reddit replies of DEBAGREEMENT (Pougué-Biyong et al. 2021).
      event:
        reply: 'Alice wrote: "{context}" Bob replied: "{statement}"'
        parent_characters: 600
        hypotheses: {agree: Bob agrees with Alice., disagree: Bob disagrees with Alice.}
        rule: {agree: [2.53, 0.57, 0.04], disagree: [2.40, 0.30, 0.45]}

  # Chosen on French and Italian tweets (Lai et al. 2020), and C-STANCE's validation posts.
  multilingual:
    rule: *fitted
    parents: 1
    kinds:
      entity: &first_person
        hypotheses: {agree: "I am in favour of {target}."}
      claim: *first_person

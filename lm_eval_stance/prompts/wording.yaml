# Every sentence that a model is shown. To change some, put those in a file of your own and pass
#   --metadata '{"stance_wording": "my_wording.yaml"}'
# docs/reference.md lists the {placeholders}. Write a literal brace as {{ or }}.
format_version: 3

# What an NLI model is asked of a post, by the kind of target or by its field name. `topic` is optional.
# A model may have its own for some kinds, in predictors/nli_readings.yaml. Yours come before both.
hypotheses:
  entity:
    agree: This text supports {target}.
    disagree: This text opposes {target}.
    topic: This text expresses an opinion related to {target}.
  claim:
    agree: This text supports the claim that {target}.
    disagree: This text denies the claim that {target}.
  question:
    agree: The author answers yes to the question "{target}"
    disagree: The author answers no to the question "{target}"
    topic: This text expresses an opinion related to the question "{target}"
  merger:
    agree: This text supports the claim that the merger of {target} will go ahead.
    disagree: This text denies the claim that the merger of {target} will go ahead.
  event:
    agree: The reply agrees with the post that it answers.
    disagree: The reply disagrees with the post that it answers.
# Its premise for a post that has a parent. A long one loses its end, so the parent comes last.
reply: '{statement} (This is a reply to: "{context}")'

# Text that several templates share. Each name becomes a placeholder.
phrases:
  definition: >-
    A stance is the position that an author takes on a given target, whether it is stated outright
    or only implied.
  answer_rule: >-
    Answer {quoted_choices}. Give that one word and nothing more.
  fields: |-
    {target_field}: {target}
    context: {context}
    statement: {statement}
  analyses: |-
    linguist explanation: {linguist}
    expert explanation: {expert}
    heavy social media user explanation: {user}
  advocate_rule: >-
    Three analysts have written about the statement. Pick the three points of theirs that help your
    side most, and make your case with them.

# What the stance is toward, by the target's field name: {subject} and {subjects}.
subjects:
  entity: {one: the entity, many: entities}
  politician: {one: the politician, many: politicians}
  rumor: {one: the rumor, many: rumors}
  event: {one: the context post about the event, many: other posts about events}
  merger: {one: the merger going ahead, many: company mergers going ahead}
  belief: {one: the belief, many: beliefs about COVID-19}
  question: {one: what the question proposes, many: questions of policy}

templates:
  demonstration: |-
    {fields}
    stance: {answer}
  # Asked after a reply that gives no plain verdict. It loses the line of any field that the
  # scheme does not show.
  follow_up: |-
    You wrote this about the statement below: {reply}
    Given that, which stance do you settle on? {answer_rule}
    {fields}
    stance:

# A scheme's last step gives the answer. A study file's schemes have this same form.
schemes:
  task_only:
    - name: task_only
      prompt: |-
        Read the statement below and decide what stance it takes. {answer_rule}
        statement: {statement}
        stance:

  task_definition:
    - name: task_definition
      prompt: |-
        {definition} Read the statement below and decide what stance it takes. {answer_rule}
        statement: {statement}
        stance:

  context_analyze:
    - name: context_analyze
      prompt: |-
        {definition} Read the social media statement below and decide what stance it takes on {subject}. {answer_rule}
        {fields}
        stance:

  context_question:
    - name: context_question
      prompt: |-
        {definition} Which stance does the social media statement below take on {subject}? {answer_rule}
        {fields}
        stance:

  fsp:
    - name: fsp
      prompt: |-
        {definition} Here are some social media statements about {subjects}, each with its stance: {choices}.

        {demonstrations}

        Read the social media statement below and decide what stance it takes on {subject}. {answer_rule}
        {fields}
        stance:

  cot:
    - name: reasoning
      prompt: |-
        {definition} Reason one step at a time, and explain which stance ({choices}) the social media statement below takes on {subject}.
        {fields}
        explanation:
    - name: conclusion
      reads: [reasoning]
      prompt: |-
        You reasoned as follows: {reasoning}
        Given that reasoning, which stance do you settle on? {answer_rule}
        {fields}
        stance:

  coda:
    - name: linguist
      prompt: |-
        As a linguist, describe briefly and precisely how the language of the statement below shapes its meaning: its grammar, tense, mood, figures of speech and choice of words. Write only that description.
        statement: {statement}
        explanation:
    - name: expert
      prompt: |-
        As an expert on the subject, describe briefly and precisely the people, events, organizations and beliefs that the statement below mentions, and how each bears on {subject}. Write only that description.
        {fields}
        explanation:
    - name: user
      prompt: |-
        As someone who spends all day on social media, describe what the statement below is getting at: its topic, hashtags, slang, feeling and subtext. Write only that description.
        statement: {statement}
        explanation:
    - name: advocate_for
      reads: [linguist, expert, user]
      prompt: |-
        Your side holds that the statement below backs {subject}. {advocate_rule}
        {fields}
        {analyses}
        opinion:
    - name: advocate_against
      reads: [linguist, expert, user]
      prompt: |-
        Your side holds that the statement below rejects {subject}. {advocate_rule}
        {fields}
        {analyses}
        opinion:
    - name: judge
      reads: [advocate_for, advocate_against]
      prompt: |-
        Two sides have argued over the stance that the statement below takes on {subject}. Weigh their cases and decide.
        {fields}
        arguments in favor: {advocate_for}
        arguments against: {advocate_against}
        {answer_rule}
        stance:

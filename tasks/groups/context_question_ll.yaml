# Written by tasks/generate.py.
group: stance_context_question_ll
task: [stance_semeval_context_question_ll, stance_election_context_question_ll, stance_pheme_context_question_ll,
  stance_srq_context_question_ll, stance_wtwt_context_question_ll, stance_covid_context_question_ll]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

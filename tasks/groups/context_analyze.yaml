# Written by tasks/generate.py.
group: stance_context_analyze
task: [stance_semeval_context_analyze, stance_election_context_analyze, stance_pheme_context_analyze,
  stance_srq_context_analyze, stance_wtwt_context_analyze, stance_covid_context_analyze]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

# Written by tasks/generate.py.
group: stance_cot
task: [stance_semeval_cot, stance_election_cot, stance_pheme_cot, stance_srq_cot,
  stance_wtwt_cot, stance_covid_cot]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

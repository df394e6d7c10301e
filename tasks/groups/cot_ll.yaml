# Written by tasks/generate.py.
group: stance_cot_ll
task: [stance_semeval_cot_ll, stance_election_cot_ll, stance_pheme_cot_ll, stance_srq_cot_ll,
  stance_wtwt_cot_ll, stance_covid_cot_ll]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

# Written by tasks/generate.py.
group: stance_coda
task: [stance_semeval_coda, stance_election_coda, stance_pheme_coda, stance_srq_coda,
  stance_wtwt_coda, stance_covid_coda]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

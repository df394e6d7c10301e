# Written by tasks/generate.py.
group: stance_coda_ll
task: [stance_semeval_coda_ll, stance_election_coda_ll, stance_pheme_coda_ll, stance_srq_coda_ll,
  stance_wtwt_coda_ll, stance_covid_coda_ll]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

# Written by tasks/generate.py.
group: stance_task_only
task: [stance_semeval_task_only, stance_election_task_only, stance_pheme_task_only,
  stance_srq_task_only, stance_wtwt_task_only, stance_covid_task_only]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

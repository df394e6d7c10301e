# Written by tasks/generate.py.
group: stance_open
task: [stance_semeval_fsp, stance_pheme_fsp, stance_srq_fsp]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

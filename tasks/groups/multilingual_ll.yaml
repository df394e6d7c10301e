# Written by tasks/generate.py.
group: stance_multilingual_ll
task: [stance_xstance_context_analyze_ll, stance_cstance_context_analyze_ll]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

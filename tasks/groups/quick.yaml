# Written by tasks/generate.py.
group: stance_quick
task: [stance_quick_semevaltest, stance_quick_pheme, stance_quick_vast, stance_quick_mtcsd,
  stance_quick_gwsd, stance_quick_perspectrum]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

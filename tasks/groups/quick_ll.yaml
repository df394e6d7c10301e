# Written by tasks/generate.py.
group: stance_quick_ll
task: [stance_quick_semevaltest_ll, stance_quick_pheme_ll, stance_quick_vast_ll, stance_quick_mtcsd_ll,
  stance_quick_gwsd_ll, stance_quick_perspectrum_ll]
aggregate_metric_list:
- {metric: macro_f1, weight_by_size: false}
- {metric: macro_f1_paper, weight_by_size: false}
- {metric: f_avg, weight_by_size: false}
- {metric: acc, weight_by_size: false}
- {metric: valid_rate, weight_by_size: false}
metadata: {version: 7}

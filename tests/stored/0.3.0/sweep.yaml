format_version: 1
tasks: [stance_demo_task_only_ll]
limit: 6
models:
  - model: model
    adapters: [adapter]
metadata: {stance_wording: wording.yaml, stance_allow_leak: true}

stages:
  code:
    cmd: lesionboard stage code
    always_changed: true
    outs: [outputs/code.txt]
  simulate:
    cmd: lesionboard stage simulate
    deps: [outputs/code.txt]
    params: [data.simulated_patients]
    outs: [data]
  ingest:
    cmd: lesionboard stage ingest
    deps: [outputs/code.txt, data]
    params: [data]
    outs: [outputs/cases.json]
  audit:
    cmd: lesionboard stage audit
    deps: [outputs/code.txt, outputs/cases.json]
    outs: [outputs/audit.json]
  split:
    cmd: lesionboard stage split
    deps: [outputs/code.txt, outputs/cases.json, outputs/audit.json]
    params: [seed, split, scale]
    outs:
      - outputs/split.json
      - outputs/ledger.csv: {persist: true}
  plan:
    cmd: lesionboard stage plan
    deps: [outputs/code.txt, outputs/cases.json, outputs/split.json]
    params: [seed, data.regions, scale, budget_minutes, final_model, defaults, members]
    outs: [outputs/plan.json]
  train:
    cmd: lesionboard stage train
    deps: [outputs/code.txt, outputs/cases.json, outputs/split.json, outputs/plan.json]
    outs:
      - outputs/trained: {persist: true}
      - outputs/members.json
      - outputs/predictions.csv
  ensemble:
    cmd: lesionboard stage ensemble
    deps: [outputs/code.txt, outputs/cases.json, outputs/plan.json, outputs/members.json, outputs/predictions.csv]
    params: [name, positive_class, scale, ensemble, trust]
    outs: [outputs/bundle, outputs/ensemble.json]
  evaluate:
    cmd: lesionboard stage evaluate
    deps: [outputs/code.txt, outputs/cases.json, outputs/split.json, outputs/bundle, outputs/ensemble.json]
    outs: [outputs/findings.json]
    metrics:
      - metrics.json: {cache: false}
    plots:
      - plots/roc.csv: {cache: false, x: false_positive_rate, y: sensitivity, title: Out-of-fold ROC}
      - plots/confusion.csv: {cache: false, x: predicted, y: actual, template: confusion}
  report:
    cmd: lesionboard stage report
    deps: [outputs/code.txt, outputs/audit.json, outputs/plan.json, outputs/members.json, outputs/findings.json]
    outs: [outputs/report]
  register:
    cmd: lesionboard stage register
    always_changed: true
    deps: [outputs/bundle, outputs/findings.json, outputs/report]

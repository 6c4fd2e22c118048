# Every key is described in docs/parameters.md. Change one, then: lesionboard run
name: lesionboard         # of the MLflow experiment and the registered model
seed: 0
data:
  train: {}               # name: source, copied into data/NAME before each run
  external: {}
  simulated_patients: null
  columns: {}             # e.g. {label: Classification}
  patient_pattern: null
  labels: {}              # e.g. {BENIGN_WITHOUT_CALLBACK: benign, normal: null}
  mask_label: null        # the lesion's value, colour or name in masks with several labels
  sets: {}                # name: any of the four keys above, where one set differs
  unusable: stop          # leave_out: go on without such cases, and count them in the report
  clinical: []            # columns that the model reads, e.g. [age, density]
  readers: []             # columns that it is compared with, e.g. [birads]
  balance_shortcuts: true
  shared_ids: false
  regions: auto
  tissue: null
positive_class: null
split:
  folds: 5
  test_fraction: 0.2
  test_site: null
  repeats: 1              # of the cross-validation, with other folds and seeds
scale: full               # small: light networks and short searches, about 15 minutes on two cores
budget_minutes: null
final_model: folds
weights_dir: null
executor: local           # ray: on the cluster in RAY_ADDRESS
workers: null
log_report: false
trust:
  target_sensitivity: 0.9
  coverage: 0.9
ensemble: {}
finder: {}                # null: no finder, so that each case has to come with its region
defaults: {}              # KIND: keys. A member's key that says `default` follows these, or else its kind
members: {}

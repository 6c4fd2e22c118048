# Every key is described in docs/parameters.md. Change one, then: lesionboard run
name: lesionboard         # of the MLflow experiment and the registered model
seed: 0
data:
  train: {}               # name: source, copied into data/NAME before each run
  external: {}
  simulated_patients: 100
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
  folds: 4
  test_fraction: 0.2
  test_site: null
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
ensemble:
  combiners: [soft, weighted, weighted_hard, stack_logistic]
  min_size: 3
finder: {size: 128, copies: 1, close_ups: 0, steps: 150}
defaults: {}
members:
  resnet18-tuned:
    kind: finetune
    backbone: resnet18.a1_in1k
    view: {kind: lesion, size: 96, margin: 1.5}
    tuned_stages: 1
    epochs: 5
    augmented_copies: 3
  resnet18-tight:
    kind: frozen
    backbone: resnet18.a1_in1k
    view: {kind: lesion, size: 96, margin: 1.3}
  resnet18-wide:
    kind: frozen
    backbone: resnet18.a1_in1k
    view: {kind: lesion, size: 96, margin: 2.5, square: true}
  texture:
    kind: texture
    view: {kind: lesion, size: 48, margin: 1.0}
    microstructures: null
  shape:
    kind: shape

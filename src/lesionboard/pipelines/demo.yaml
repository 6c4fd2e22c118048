# A quick tour of the member kinds, for the simulated liver phantoms.
split: {folds: 4}
ensemble:
  combiners: [soft, weighted, weighted_hard, stack_logistic]
  min_size: 3
finder: {size: 128, copies: 1, close_ups: 0, steps: 150}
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

# A network for each of three scales, fused at the feature level and by evidence, after "A
# Multi-Scale and Multi-Level Fusion Approach for Deep Learning-Based Liver Lesion Diagnosis in
# Magnetic Resonance Images with Visual Explanation".
# For its other networks: --set defaults.finetune.backbone=vgg11.tv_in1k (or alexnet)
ensemble:
  combiners: [evidence, soft]
  pruning: [rank]
  rank_by: accuracy
  prefer: balanced
  conflict_threshold: null  # chosen out of fold; the paper's 0.85 suits four members and two classes
  fixed:
    multi-level-fusion: {combiner: evidence, members: [large, middle, small, feature-fusion]}
defaults:
  finetune:
    backbone: resnet18.a1_in1k
    view: {kind: patch, size: 224}  # for sizes relative to the lesion: kind lesion, with a margin
    optimizer: sgd
    learning_rate: 0.001
    schedule: constant
    batch_size: 10
    epochs: 50
    max_steps: 500
    flips: false
  texture:
    view: {kind: lesion, size: 64, margin: 1.0}
    families: [glcm_directional]
    median_filter: false
    microstructures: null
members:
  large: {kind: finetune, view: {window: 256}}
  middle: {kind: finetune, view: {window: 128}}
  small: {kind: finetune, view: {window: 64}}
  feature-fusion: {kind: fusion, of: [large, middle, small], head: mlp}
  glcm-adaboost: {kind: texture, head: adaboost}
  glcm-svm: {kind: texture, head: svm}
  glcm-forest: {kind: texture, head: forest}

# Sixteen fine-tuned networks, four combiners and the ranking sweep, after "Ensemble Learning of
# Multiple Models Using Deep Learning for Multiclass Classification of Ultrasound Images of
# Hepatic Masses".
split: {folds: 10}
ensemble:
  combiners: [soft, weighted, weighted_hard, stack_lightgbm]
  pruning: [rank, greedy]
  rank_by: accuracy
  prefer: balanced
  search: optuna
  trials: 100
  stacking_trials: 30
defaults:
  finetune:
    view: {kind: lesion, size: 256, margin: 1.5, square: true}
    epochs: 50
    batch_size: 32
    schedule: plateau
    plateau_patience: 3
    early_stopping: 10
    learning_rate: 0.0005
    label_smoothing: 0
    class_weights: false
    flips: false
    augment: {flip: true, shift: 0.1, rotate: 0, zoom: 0, intensity: 0}
members:
  xception: {kind: finetune, backbone: legacy_xception.tf_in1k}
  inception-v3: {kind: finetune, backbone: inception_v3.tv_in1k}
  inception-resnet-v2: {kind: finetune, backbone: inception_resnet_v2.tf_in1k}
  resnet50: {kind: finetune, backbone: resnet50.a1_in1k}
  resnet101: {kind: finetune, backbone: resnet101.tv_in1k}
  resnext50: {kind: finetune, backbone: resnext50_32x4d.a1h_in1k}
  resnext101: {kind: finetune, backbone: resnext101_32x8d.tv_in1k}
  seresnext50: {kind: finetune, backbone: seresnext50_32x4d.racm_in1k}
  seresnext101: {kind: finetune, backbone: seresnext101_32x4d.gluon_in1k}
  efficientnet-b0: {kind: finetune, backbone: tf_efficientnet_b0.ns_jft_in1k}
  efficientnet-b1: {kind: finetune, backbone: tf_efficientnet_b1.ns_jft_in1k}
  efficientnet-b2: {kind: finetune, backbone: tf_efficientnet_b2.ns_jft_in1k}
  efficientnet-b3: {kind: finetune, backbone: tf_efficientnet_b3.ns_jft_in1k}
  efficientnet-b4: {kind: finetune, backbone: tf_efficientnet_b4.ns_jft_in1k}
  efficientnet-b5: {kind: finetune, backbone: tf_efficientnet_b5.ns_jft_in1k}
  efficientnet-b6: {kind: finetune, backbone: tf_efficientnet_b6.ns_jft_in1k}

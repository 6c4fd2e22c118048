# Bagged networks, and stacking and boosting on their features, after "Use of Ensemble Learning to
# Improve Performance of Known Convolutional Neural Networks for Mammography Classification".
ensemble:
  combiners: [soft, hard, weighted, stack_logistic]
  rank_by: accuracy
  prefer: balanced
defaults:
  finetune:
    view: {kind: whole, size: 384, remove_labels: true}  # the paper's 224 blurs a mass away
    undersample: true
    class_weights: false
    epochs: 30
    batch_size: 32
    learning_rate: 0.0003
  frozen:
    view: {kind: whole, size: 384, remove_labels: true}
    undersample: true
members:
  alexnet: {kind: finetune, backbone: alexnet, pretrained: false}
  vgg16: {kind: finetune, backbone: vgg16.tv_in1k, tuned_stages: 1}
  inception: {kind: finetune, backbone: inception_v3.tv_in1k, tuned_stages: 1}
  bagged-alexnet: {kind: finetune, backbone: alexnet, pretrained: false, bags: 5}
  bagged-vgg16: {kind: finetune, backbone: vgg16.tv_in1k, tuned_stages: 1, bags: 5}
  bagged-inception: {kind: finetune, backbone: inception_v3.tv_in1k, tuned_stages: 1, bags: 5}
  stacked-vgg16: {kind: frozen, backbone: vgg16.tv_in1k, head: stack}
  stacked-inception: {kind: frozen, backbone: inception_v3.tv_in1k, head: stack}
  boosted-vgg16: {kind: frozen, backbone: vgg16.tv_in1k, head: adaboost, trees: 200}
  boosted-inception: {kind: frozen, backbone: inception_v3.tv_in1k, head: adaboost, trees: 200}

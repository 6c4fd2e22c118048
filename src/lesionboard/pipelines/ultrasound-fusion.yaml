# Networks and texture on sliding patches, fused at the feature and the decision level, after
# "Deep Learning Techniques for Liver Tumor Recognition in Ultrasound Images".
# For the paper's own task, tumour against parenchyma: --set data.tissue.window=56
ensemble:
  combiners: [soft, rank_weighted, hard, stack_mlp, stack_forest, stack_svm, stack_adaboost]
  rank_by: accuracy
  prefer: balanced
  sizes: [2, 3, 5]
  fixed:
    three-networks: {combiner: stack_forest, members: [resnet101, inception-v3, densenet201]}
    network-and-texture: {combiner: rank_weighted, members: [resnet101, texture-adaboost]}
defaults:
  finetune:
    view: {kind: sliding, window: 56, size: 224, max_patches: 16}
    optimizer: sgd
    learning_rate: 0.0002
    schedule: constant
    batch_size: 30
    epochs: 100
    flips: false
  texture:
    view: {kind: sliding, window: 56, size: 56, max_patches: 16}
    selector: cfs_gain
    trees: 100
  fusion:
    head: cubic_svm
    trees: 100
members:
  resnet101: {kind: finetune, backbone: resnet101.tv_in1k}
  inception-v3: {kind: finetune, backbone: inception_v3.tv_in1k}
  densenet201: {kind: finetune, backbone: densenet201.tv_in1k}
  convnext-base: {kind: finetune, backbone: convnext_base.fb_in22k_ft_in1k}
  efficientnet-b0: {kind: finetune, backbone: efficientnet_b0.ra_in1k}
  efficientnet-aspp1: {kind: finetune, backbone: efficientnet_b0.ra_in1k, pyramid: aspp1, dropout: 0.5}
  efficientnet-aspp2: {kind: finetune, backbone: efficientnet_b0.ra_in1k, pyramid: aspp2, dropout: 0.5}
  texture-svm: {kind: texture, head: cubic_svm}
  texture-forest: {kind: texture, head: forest}
  texture-adaboost: {kind: texture, head: adaboost}
  shape: {kind: shape}
  networks-concat: {kind: fusion, of: [resnet101, inception-v3], scheme: concatenate}
  networks-cfs-concat: {kind: fusion, of: [resnet101, inception-v3], scheme: select_then_concatenate, selector: cfs}
  networks-concat-cfs: {kind: fusion, of: [resnet101, inception-v3], scheme: concatenate_then_select, selector: cfs}
  networks-kpca-concat: {kind: fusion, of: [resnet101, inception-v3], scheme: kpca_then_concatenate}
  networks-concat-kpca: {kind: fusion, of: [resnet101, inception-v3], scheme: concatenate_then_kpca}
  mixed-concat: {kind: fusion, of: [resnet101, texture-svm], scheme: concatenate}
  mixed-select-concat: {kind: fusion, of: [resnet101, texture-svm], scheme: select_then_concatenate}
  mixed-concat-select: {kind: fusion, of: [resnet101, texture-svm], scheme: concatenate_then_select}
  mixed-pso-concat: {kind: fusion, of: [resnet101, texture-svm], scheme: select_then_concatenate, selector: pso}
  mixed-concat-pso: {kind: fusion, of: [resnet101, texture-svm], scheme: concatenate_then_select, selector: pso}
  mixed-kpca-concat: {kind: fusion, of: [resnet101, texture-svm], scheme: kpca_then_concatenate}
  mixed-concat-kpca: {kind: fusion, of: [resnet101, texture-svm], scheme: concatenate_then_kpca}
  mixed-kpca-forest: {kind: fusion, of: [resnet101, texture-svm], scheme: kpca_then_concatenate, head: forest}
  mixed-kpca-adaboost: {kind: fusion, of: [resnet101, texture-svm], scheme: kpca_then_concatenate, head: adaboost}
  mixed-kpca-mlp: {kind: fusion, of: [resnet101, texture-svm], scheme: kpca_then_concatenate, head: mlp}

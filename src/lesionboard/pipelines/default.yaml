# The plan fits each view to the data, and takes each optional member, in this order, that the budget
# still allows.
budget_minutes: 10
ensemble:
  combiners: [soft, weighted]
  pruning: [rank, greedy]
  prefer: balanced  # what scores best at one hospital seldom does at the next
  min_size: 5  # on a few hundred cases, pruning harder fits the noise
defaults:
  # Film labels tell the hospital, and calipers what the sonographer suspected.
  zones: {view: {remove_labels: auto, remove_calipers: true}}
  finetune: {view: {remove_labels: auto, remove_calipers: true}}
  frozen: {view: {remove_calipers: true}}
members:
  efficientnetv2-lesion:
    kind: zones
    backbone: tf_efficientnetv2_s.in21k
    layers: [4]
    view: {kind: lesion, size: 160, margin: 1.6, square: true, whole_size: 288}
  finder-maps:
    kind: maps
    optional: true
  efficientnet-whole:
    kind: zones
    backbone: efficientnet_b0.ra_in1k
    view: {kind: whole, size: 192, whole_size: 384}
    optional: true
  shape:
    kind: shape
    optional: true
  dinov2-context:
    kind: zones
    backbone: vit_small_patch14_dinov2.lvd142m
    view: {kind: lesion, size: 196, margin: 1.3, square: true, context: 3.5, whole_size: 336}
    optional: true
  dinov2-lesion:
    kind: zones
    backbone: vit_small_patch14_dinov2.lvd142m
    view: {kind: lesion, size: 168, margin: 1.6, square: true, intensity: view, whole_size: 224}
    optional: true
  convnext-tight:
    kind: zones
    backbone: convnext_tiny.fb_in22k_ft_in1k
    view: {kind: lesion, size: 160, margin: 1.3, whole_size: 224}
    optional: true
  dinov2-outline:
    kind: frozen
    backbone: vit_small_patch14_dinov2.lvd142m
    view: {kind: lesion, size: 168, margin: 1.3, mask_channel: true}
    optional: true
  efficientnetv2-turned:
    kind: zones
    backbone: tf_efficientnetv2_s.in21k
    layers: [4]
    orientations: 8
    view: {kind: lesion, size: 160, margin: 1.6, square: true}
    optional: true
  efficientnetv2-whole:
    kind: zones
    backbone: tf_efficientnetv2_s.in21k
    view: {kind: whole, size: 192, whole_size: 384}
    optional: true
  efficientnet-outline:
    kind: finetune
    backbone: efficientnet_b0.ra_in1k
    view: {kind: lesion, size: 128, margin: 1.3, mask_channel: true}
    tuned_stages: 2
    epochs: 10
    optional: true
  efficientnet-tight:
    kind: finetune
    backbone: efficientnet_b0.ra_in1k
    view: {kind: lesion, size: 128, margin: 1.3}
    tuned_stages: 2
    epochs: 10
    optional: true

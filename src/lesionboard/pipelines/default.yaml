# Tuned and frozen networks on tight and wide views, and the lesion's shape. The plan adapts the
# views to the regions that the data has, and trims the work to the budget.
budget_minutes: 11
ensemble:
  combiners: [soft, weighted]
  pruning: [rank, greedy]
  min_size: 5  # on a few hundred cases, pruning harder costs about 0.04 of out-of-fold AUC
members:
  efficientnet-tight:
    kind: finetune
    backbone: efficientnet_b0.ra_in1k
    view: {kind: lesion, size: 128, margin: 1.3}
    tuned_stages: 1
    epochs: 10
  efficientnet-outline:
    kind: finetune
    backbone: efficientnet_b0.ra_in1k
    view: {kind: lesion, size: 128, margin: 1.3, mask_channel: true}
    tuned_stages: 2
    epochs: 10
  efficientnet-wide:
    kind: finetune
    backbone: efficientnet_b0.ra_in1k
    view: {kind: lesion, size: 128, margin: 2.2, square: true}
    tuned_stages: 1
    epochs: 10
    optional: true
  dinov2-outline:
    kind: frozen
    backbone: vit_small_patch14_dinov2.lvd142m
    view: {kind: lesion, size: 168, margin: 1.3, mask_channel: true}
  convnext-tight:
    kind: frozen
    backbone: convnext_tiny.fb_in22k_ft_in1k
    view: {kind: lesion, size: 160, margin: 1.3}
    optional: true
  shape:
    kind: shape

# No trained weights are published for these configs.
Collections:
  - Name: Siamese SSD
    Paper:
      Title: Deep Spatial-Temporal Joint Feature Representation for Video Object Detection
    README: configs/siamese_ssd/README.md

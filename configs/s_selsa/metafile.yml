# No trained weights are published for these configs.
Collections:
  - Name: S-SELSA
    Paper:
      Title: Improved Feature Extraction and Similarity Algorithm for Video Object Detection
    README: configs/s_selsa/README.md

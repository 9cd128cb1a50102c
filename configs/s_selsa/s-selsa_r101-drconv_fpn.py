# Table 2: ResNet101 + DRConv + FPN + S-SELSA, the paper's full model.
_base_ = "selsa_r101-drconv_fpn.py"

model = dict(roi_head=dict(similarity=dict(_delete_=True, type="SSIMSimilarity")))

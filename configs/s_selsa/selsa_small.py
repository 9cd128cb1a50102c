# The small model without SSIM, which scored best in docs/methods.md.
_base_ = "s-selsa_small.py"

model = dict(roi_head=dict(similarity=None))

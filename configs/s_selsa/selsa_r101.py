# Table 2: ResNet101 + SELSA.
_base_ = "../_base_/s-selsa_recipe.py"

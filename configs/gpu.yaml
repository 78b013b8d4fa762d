# One or more GPUs, with the paper's student. These are the defaults wherever a GPU is found.
device: gpu
precision: bf16
student:
  model: answerdotai/ModernBERT-large

# A laptop. These are also the defaults wherever no GPU is found.
device: cpu
precision: fp32
student:
  model: sentence-transformers/all-MiniLM-L6-v2
  training:
    epochs: 4
    batch_size: 8
    learning_rate: 1.0e-4
    micro_batch: 4
scoring:
  token_budget: 2048 # larger batches fall out of a CPU's cache

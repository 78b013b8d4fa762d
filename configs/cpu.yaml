# A laptop. These are also the defaults wherever no GPU is found.
device: cpu
precision: fp32
student:
  model: sentence-transformers/all-MiniLM-L6-v2
  training:
    epochs: 4
    batch_size: 8
    learning_rate: 1.0e-4
scoring:
  token_budget: 2048 # larger batches fall out of a CPU's cache
llm:
  model: HuggingFaceTB/SmolLM2-135M
  sample: 200 # all titles of one record take a second or more
  training:
    epochs: 1
    batch_size: 8
    learning_rate: 6.0e-4
    beta2: 0.98
    warmup: 0.05

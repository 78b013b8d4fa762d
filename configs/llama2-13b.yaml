# LABOR-LLM with Llama-2 13B as the paper tunes it. The weights are gated: set HF_TOKEN.
# The GPUs, the ZeRO stage and the size of a pass are chosen to fit the cluster. --dry-run shows them for H100s.
# The paper keeps the better of 3 and 5 epochs, which is `laborlens sweep llama2-13b sweep.epochs=[3,5]`.
device: gpu
precision: bf16
models: [markov, career, llm]
llm:
  model: meta-llama/Llama-2-13b-hf
  loss: all
  training:
    epochs: 3
    batch_size: 32
    learning_rate: 1.0e-5
    warmup: 0.0

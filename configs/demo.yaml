# What `laborlens demo` starts from: minutes on two cores, and the same result on a machine with a GPU.
device: cpu
occupations:
  encoder:
    model: null # n-grams are enough for 24 jobs, and need no download
student:
  training:
    epochs: 3
    batch_size: 16
    micro_batch: 16

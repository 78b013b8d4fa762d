# What `laborlens demo` starts from: minutes on two cores, and the same result on a machine with a GPU.
device: cpu
occupations:
  encoder:
    model: null # n-grams are enough for 72 jobs, and need no download
effects:
  shift_share:
    digits: 1-2 # the fields, which have the shocks
forecast:
  backtests: 1
  ablations: none
student:
  training:
    epochs: 3
    batch_size: 16

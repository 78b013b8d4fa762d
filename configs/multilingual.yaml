# Postings that are not in English. This encoder is small enough for a laptop, and reads up to 512 tokens.
student:
  model: ibm-granite/granite-embedding-107m-multilingual
  training:
    batch_size: 8
    learning_rate: 1.0e-4

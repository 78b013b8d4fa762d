# All of Web Data Commons' job postings, on the nodes of cluster.yaml: about 144M with their duplicates, in 66 GB.
# Add teacher.url and teacher.model (or teacher.labels), and out=s3://BUCKET/runs/NAME.
# JSON-LD was first extracted in 2018, so the sites that are covered change in that year.
device: gpu
precision: bf16
student:
  model: answerdotai/ModernBERT-large
  training: { workers: 8 }
estimate:
  postings: 144_000_000
  ingest_ms: 0.25 # N-Quads take longer to parse than JSON Lines
  cores: 256
  gpus: 32
input:
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2015-11/quads/classspecific/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2016-10/quads/classspecific/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2017-12/quads/classspecific/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2018-12/quads/classspecific/md/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2018-12/quads/classspecific/json/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2019-12/quads/classspecific/md/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2019-12/quads/classspecific/json/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2020-12/quads/classspecific/md/schema_JobPosting.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2020-12/quads/classspecific/json/schema_JobPosting.gz
  # These four addresses follow those of the release's other classes, and are not confirmed.
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2021-12/quads/classspecific/schema_JobPosting/part_0.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2021-12/quads/classspecific/schema_JobPosting/part_1.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2021-12/quads/classspecific/schema_JobPosting/part_2.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2021-12/quads/classspecific/schema_JobPosting/part_3.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2022-12/quads/classspecific/JobPosting/part_0.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2022-12/quads/classspecific/JobPosting/part_1.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_0.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_1.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_2.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_3.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_4.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_5.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_6.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_7.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_8.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_9.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_10.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_11.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_12.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_13.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_14.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2023-12/quads/classspecific/JobPosting/part_15.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_0.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_1.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_2.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_3.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_4.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_5.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_6.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_7.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_8.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_9.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_10.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_11.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_12.gz
  - https://data.dws.informatik.uni-mannheim.de/structureddata/2024-12/quads/classspecific/JobPosting/part_13.gz

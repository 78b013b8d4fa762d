# For `ray job submit --runtime-env runtime-env.yaml --working-dir .`, so that a checkout runs without being installed.
env_vars:
  PYTHONPATH: lib
excludes: [.git, tests, docs]

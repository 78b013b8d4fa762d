# A Ray cluster on AWS. docs/cluster.md goes from `ray up` to `ray down`. Replace the two values marked CHANGE.
cluster_name: laborlens
auth_mode: token
max_workers: 41
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false # a stopped node would keep its disk, and the bill for it

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # It offers no CPU, so it runs the drivers and no task.
  head:
    resources: { CPU: 0 }
    node_config:
      <<: &node
        ImageId: ami-00000000000000000 # CHANGE: Ubuntu with NVIDIA's driver
        SecurityGroupIds: [sg-00000000000000000] # CHANGE: without one, Ray opens SSH to the world
        IamInstanceProfile: { Name: laborlens-worker }
        MetadataOptions: { HttpTokens: required }
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: { VolumeSize: 500, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true }
      InstanceType: r6i.4xlarge
      IamInstanceProfile: { Name: laborlens-head }

  # On demand, since a shuffle starts again when it loses a node.
  cpu:
    min_workers: 1
    max_workers: 8
    resources: { CPU: 32 }
    node_config:
      <<: *node
      InstanceType: r6i.8xlarge

  # With one CPU on offer, a scoring actor fills the node, and no shuffle lands on it.
  scoring:
    max_workers: 32
    resources: { CPU: 1, GPU: 1, scoring: 1 }
    node_config:
      <<: *node
      InstanceType: g6e.xlarge
      InstanceMarketOptions: { MarketType: spot }

  training:
    max_workers: 1
    resources: { CPU: 8, GPU: 8, training: 8 }
    node_config:
      <<: *node
      InstanceType: p5.48xlarge

file_mounts:
  ~/laborlens/constraints.txt: constraints.txt

setup_commands:
  - test -x ~/.local/bin/uv || pip3 install --user uv==0.14.0
  - test -d ~/env || ~/.local/bin/uv venv --python 3.11 --seed ~/env
  - ~/env/bin/pip install --quiet --requirement ~/laborlens/constraints.txt
  # At the top, since the rest of the file may be skipped in a shell that is not interactive.
  - grep -q env/bin ~/.bashrc || sed -i '1i export PATH="$HOME/env/bin:$PATH"' ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
